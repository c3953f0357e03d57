//! What the command line says about settings. A flag overrides the file.

use std::path::{Path, PathBuf};

use super::file::{self, DEFAULT_PATH, RawConfig};
use super::invalid::ConfigError;
use super::state_dir;
use super::validated::{Config, validate};

/// Where settings come from. Lists, if there are any, stand in for the file.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub file: Option<PathBuf>,
    pub lists: Vec<PathBuf>,
    pub listen: Option<String>,
    pub state_dir: Option<PathBuf>,
}

impl Setup {
    pub fn load(&self) -> Result<Config, ConfigError> {
        let (mut raw, origin) = match self.config_file() {
            Some(path) => (file::read(path)?, path.display().to_string()),
            None => (RawConfig::of_lists(&self.lists), "command line".into()),
        };
        if let Some(milter) = &self.listen {
            raw.listen.milter = Some(milter.clone());
        }
        let state_dir = self.choose_state_dir(raw.state_dir.as_deref());
        validate(raw, self.folder(), state_dir, &origin).map_err(|error| error.in_origin(&origin))
    }

    /// `None` if lists stand in for the file.
    pub fn config_file(&self) -> Option<&Path> {
        if !self.lists.is_empty() {
            return None;
        }
        Some(self.file.as_deref().unwrap_or(Path::new(DEFAULT_PATH)))
    }

    /// Where the daemon keeps its state. It can be found even while the rest of the file is wrong.
    pub fn find_state_dir(&self) -> Result<PathBuf, ConfigError> {
        let setting = match self.config_file() {
            Some(path) if self.state_dir.is_none() => file::read_state_dir(path)?,
            _ => None,
        };
        Ok(self.choose_state_dir(setting.as_deref()))
    }

    fn choose_state_dir(&self, setting: Option<&Path>) -> PathBuf {
        match (&self.state_dir, setting) {
            (Some(flag), _) => flag.clone(),
            (None, Some(setting)) => self.folder().join(setting),
            (None, None) => match self.config_file() {
                Some(path) => state_dir::for_config_file(path),
                None => state_dir::for_files(&self.lists),
            },
        }
    }

    /// Where relative paths start.
    fn folder(&self) -> &Path {
        self.config_file().and_then(Path::parent).unwrap_or(Path::new(""))
    }
}
