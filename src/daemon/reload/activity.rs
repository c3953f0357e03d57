//! Works out from inotify's events whether a file's writer has finished.
//!
//! Events name no process and no descriptor, so opens are counted against closes. Whoever opens
//! the file during a write is a *visitor*, such as `touch` or a reader, and its close does not end
//! the write. The kernel merges equal events that follow each other, so the counts can be wrong;
//! [`super::settle`] has a time limit for each state that a wrong count can lead to.

/// What has happened to the file or to its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileEvent {
    Opened,
    /// Opened at a time when a write would not have been seen.
    OpenedUnwatched,
    Modified,
    ClosedByReader,
    ClosedByWriter,
    Created,
    RenamedIntoPlace,
    /// A link or a folder on the way to it was replaced.
    Swapped,
    /// It is gone, or events were lost.
    Lost,
}

/// What is known of the last writer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Writer {
    #[default]
    Unknown,
    /// Unknown too, since the path has just come to lead to this file.
    Swapped,
    Closed,
    Renamed,
    /// It has made the file, or opened it while it was new, and has not been seen to write.
    Created,
    Open,
    /// A close has come that was either the writer's or a visitor's.
    MaybeClosed,
    /// There was a change with no open before it: the writer has had the file open for longer
    /// than we have looked, or needs no descriptor, like `touch -c -m` and `truncate(2)`.
    Unseen,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    pub writer: Writer,
    /// Counts events that may mean new content, since two saves can leave the same stamp.
    pub changes: u64,
    /// Counts finished saves.
    pub saves: u64,
    /// Counts closes by visitors who could write.
    pub visits: u64,
    /// Visitors who have the file open now.
    pub visitors: u32,
    /// Somebody else was seen to have the file open when the last save ended.
    pub had_bystander: bool,
}

#[derive(Default)]
pub struct Tracker {
    activity: Activity,
    /// Descriptors opened since the last save and before this write. One is the writer's.
    recent: u32,
    /// Descriptors that were already open at the last save.
    older: u32,
    /// The presumed writer has only been seen to open the file.
    may_be_reader: bool,
}

impl Tracker {
    pub fn activity(&self) -> Activity {
        self.activity
    }

    pub fn record(&mut self, event: FileEvent) {
        match event {
            FileEvent::Opened if self.is_mid_write() => self.activity.visitors += 1,
            FileEvent::Opened => self.recent += 1,
            FileEvent::OpenedUnwatched => self.opened_unwatched(),
            FileEvent::Modified => self.modified(),
            FileEvent::ClosedByReader => self.closed_by_reader(),
            FileEvent::ClosedByWriter => self.closed_by_writer(),
            FileEvent::Created => self.start_afresh(Writer::Created),
            FileEvent::RenamedIntoPlace => {
                self.start_afresh(Writer::Renamed);
                self.activity.saves += 1;
            }
            FileEvent::Swapped => self.start_afresh(Writer::Swapped),
            FileEvent::Lost => self.start_afresh(Writer::Unknown),
        }
    }

    /// The file was found whole by other means, so whatever write is on record has ended.
    pub fn forget_writer(&mut self) {
        if self.is_mid_write() {
            self.end_write();
        }
    }

    fn is_mid_write(&self) -> bool {
        use Writer::{Created, MaybeClosed, Open, Unseen};
        matches!(self.activity.writer, Created | Open | MaybeClosed | Unseen)
    }

    fn set(&mut self, writer: Writer) {
        self.may_be_reader = false;
        self.activity.writer = writer;
        self.activity.changes += 1;
    }

    fn start_afresh(&mut self, writer: Writer) {
        self.recent = 0;
        self.older = 0;
        self.activity.visitors = 0;
        self.set(writer);
    }

    fn end_write(&mut self) {
        self.may_be_reader = false;
        self.older += std::mem::take(&mut self.recent);
        self.older += std::mem::take(&mut self.activity.visitors);
        self.activity.writer = Writer::Closed;
    }

    fn finish_save(&mut self) {
        self.recent = self.recent.saturating_sub(1);
        self.end_write();
        self.activity.had_bystander = self.older > 0;
        self.activity.saves += 1;
        self.activity.changes += 1;
    }

    fn opened_unwatched(&mut self) {
        if matches!(self.activity.writer, Writer::Renamed | Writer::Closed | Writer::Unseen) {
            self.start_afresh(Writer::Created);
            self.may_be_reader = true;
        }
    }

    fn modified(&mut self) {
        match self.activity.writer {
            // The first visitor to write takes the place of a writer that was only presumed.
            Writer::Created => self.recent = std::mem::take(&mut self.activity.visitors).max(1),
            Writer::Unseen => self.recent = std::mem::take(&mut self.activity.visitors),
            _ => {}
        }
        self.set(if self.recent > 0 { Writer::Open } else { Writer::Unseen });
    }

    fn closed_by_reader(&mut self) {
        if self.activity.visitors > 0 {
            self.activity.visitors -= 1;
        } else if self.older > 0 {
            self.older -= 1;
        } else if self.recent > 1 {
            self.recent -= 1;
        } else {
            self.recent = 0;
            match self.activity.writer {
                // The visitor was a reader, so the earlier close was the writer's.
                Writer::MaybeClosed => self.finish_save(),
                // This may be a reader of the file that had the name before, so it is no proof.
                Writer::Created if self.may_be_reader => self.set(Writer::Unseen),
                Writer::Open => self.activity.writer = Writer::Unseen,
                _ => {}
            }
        }
    }

    fn closed_by_writer(&mut self) {
        if self.activity.visitors > 0 {
            self.activity.visitors -= 1;
            self.activity.visits += 1;
            let writer = self.activity.writer;
            self.set(if writer == Writer::Open { Writer::MaybeClosed } else { writer });
        } else if matches!(self.activity.writer, Writer::Unknown | Writer::Swapped) {
            // Nothing was written, so this says nothing about a writer from before we looked.
            self.recent = self.recent.saturating_sub(1);
            self.activity.changes += 1;
        } else {
            self.finish_save();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl FileEvent {
        pub fn named(name: &str) -> Self {
            match name {
                "open" => Self::Opened,
                "unwatched" => Self::OpenedUnwatched,
                "write" => Self::Modified,
                "close" => Self::ClosedByWriter,
                "unread" => Self::ClosedByReader,
                "create" => Self::Created,
                "rename" => Self::RenamedIntoPlace,
                "lose" => Self::Lost,
                other => panic!("no such event: {other}"),
            }
        }
    }

    #[test]
    fn a_close_ends_a_write_only_if_it_is_the_writers() {
        for (case, events, writer) in [
            ("a save in place", "open write close", Writer::Closed),
            ("a slow save", "open write", Writer::Open),
            ("touch during it", "open write open close", Writer::MaybeClosed),
            ("and more writing", "open write open close write", Writer::Open),
            ("and its end", "open write open close write close", Writer::Closed),
            ("a reader during it", "open write open unread", Writer::Open),
            ("a reader who outlasts it", "open write open close unread", Writer::Closed),
            ("a reader from before it", "open open write close", Writer::Closed),
            ("who leaves during the next", "open open write close open write unread", Writer::Open),
            ("touch -c -m", "open write close write", Writer::Unseen),
            ("while we read", "open write close open write unread", Writer::Unseen),
            ("and then a save", "write open write close", Writer::Closed),
            ("touch, with an earlier writer", "open close", Writer::Unknown),
            ("a new file", "create write close", Writer::Closed),
            ("whose open was seen", "create open write close", Writer::Closed),
            ("touch during its first write", "create write open close", Writer::MaybeClosed),
            ("an open just after a rename", "rename unwatched", Writer::Created),
            ("by a reader", "rename unwatched unread", Writer::Unseen),
            ("by a writer", "rename unwatched write open unread", Writer::Open),
            ("a reader of a new file", "create unwatched unread", Writer::Created),
            ("a rename over a logger's file", "open write rename", Writer::Renamed),
        ] {
            let mut tracker = Tracker::default();
            for event in events.split(' ') {
                tracker.record(FileEvent::named(event));
            }
            assert_eq!(tracker.activity().writer, writer, "{case}");
        }
    }
}
