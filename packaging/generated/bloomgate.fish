# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_bloomgate_global_optspecs
    string join \n c/config= list= listen= state-dir= h/help V/version
end

function __fish_bloomgate_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_bloomgate_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_bloomgate_using_subcommand
    set -l cmd (__fish_bloomgate_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c bloomgate -n "__fish_bloomgate_needs_command" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_needs_command" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_needs_command" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_needs_command" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_needs_command" -s h -l help -d 'Print help'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -s V -l version -d 'Print version'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "run" -d 'Run the daemon in the foreground'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "block" -d 'Add entries that block, or replace equal ones'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "allow" -d 'Add entries that allow, or replace equal ones'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "unblock" -d 'Remove the entries that block these senders'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "show" -d 'Show entries with their notes and how often they have matched'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "prune" -d 'Remove entries that have lapsed'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "rollback" -d 'Put back a list\'s file as it was before the last command that changed it'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "check" -d 'Show the verdict for a sender, and why'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "lint" -d 'Check the configuration and lists, and say how to fix them'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "status" -d 'Show the running daemon\'s lists and verdict counts'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "reload" -d 'Make the daemon read its configuration and lists again, and wait for the outcome'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "update" -d 'Validate a download and put it in place of a list\'s file'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "report" -d 'Summarise verdict logs, or find the lines behind a complaint'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "export" -d 'Write a list\'s Bloom filter for another program to read'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "publish" -d 'Publish a list to Redis once'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "generate" -d 'Write manual pages and shell completions'
complete -c bloomgate -n "__fish_bloomgate_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand run" -l listen -d 'Where the milter listens: inet:HOST:PORT or unix:PATH' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand run" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand run" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand run" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand run" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand block" -l message -d 'Take the From address of this saved mail, without its +tag; - is standard input' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand block" -l for -d 'Let the entry lapse after this long: 12h, 30d, 2w or 6mo' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand block" -l until -d 'Let the entry lapse at the end of this day in UTC, or at this RFC 3339 time' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand block" -l to -d 'Only for this mailbox or domain; may be repeated' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand block" -l note -d 'A comment for the list, with your name and the date; the sender never sees it' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand block" -l in -d 'The list to edit [default: the first that is a file of lines, in force for everyone, and not a feed]' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand block" -l action -d 'What happens to the mail [default: the list\'s action if that blocks, or else reject]' -r -f -a "reject\t''
defer\t''
discard\t''
hold\t''
tag\t''"
complete -c bloomgate -n "__fish_bloomgate_using_subcommand block" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand block" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand block" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand block" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand block" -l force -d 'Block even a protected domain or a public suffix'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand block" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand allow" -l message -d 'Take the From address of this saved mail, without its +tag; - is standard input' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand allow" -l for -d 'Let the entry lapse after this long: 12h, 30d, 2w or 6mo' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand allow" -l until -d 'Let the entry lapse at the end of this day in UTC, or at this RFC 3339 time' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand allow" -l to -d 'Only for this mailbox or domain; may be repeated' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand allow" -l note -d 'A comment for the list, with your name and the date; the sender never sees it' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand allow" -l in -d 'The list to edit [default: the first that is a file of lines, in force for everyone, and not a feed]' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand allow" -l signed -d 'Only mail with a valid DKIM signature of this domain; may be repeated' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand allow" -l client -d 'Only mail from this IP address or network; may be repeated' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand allow" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand allow" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand allow" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand allow" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand allow" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand unblock" -l to -d 'Remove the entries for this mailbox or domain, not those for everyone; may be repeated' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand unblock" -l in -d 'The list to edit [default: the first that is a file of lines, in force for everyone, and not a feed]' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand unblock" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand unblock" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand unblock" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand unblock" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand unblock" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand show" -l to -d 'Only entries whose to= covers this mailbox, or lies in this domain' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand show" -l unused -d 'Only entries that have been there for this long without a hit: 12h, 90d or 6mo' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand show" -l in -d 'Only this list' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand show" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand show" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand show" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand show" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand show" -l json -d 'Print one JSON object a line'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand show" -s h -l help -d 'Print help'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand prune" -l in -d 'The list to edit [default: the first that is a file of lines, in force for everyone, and not a feed]' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand prune" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand prune" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand prune" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand prune" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand prune" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand rollback" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand rollback" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand rollback" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand rollback" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand rollback" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand check" -l message -d 'Judge a saved mail; its envelope sender is ADDRESS, or else its Return-Path' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand check" -l recipient -d 'Judge mail to this recipient, with any lists and exemptions that apply to it; may be repeated' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand check" -l client -d 'Judge mail from this IP address' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand check" -l login -d 'Judge mail from a user who has logged in with this name' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand check" -l at -d 'Judge until= by this time: 2027-03-01T18:00:00Z, or 2027-03-01 for the start of that day in UTC' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand check" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand check" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand check" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand check" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand check" -l json -d 'Print one JSON object a line'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand check" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand lint" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand lint" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand lint" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand lint" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand lint" -l errors -d 'Report only what would stop the daemon from starting, or from serving a list\'s file'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand lint" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand status" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand status" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand status" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand status" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand status" -l json -d 'Print one JSON object'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand status" -l check -d 'Exit 1 while any list is failing'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand status" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand reload" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand reload" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand reload" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand reload" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand reload" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand update" -l since -d 'How far back --dry-run reads the logs' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand update" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand update" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand update" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand update" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand update" -l force -d 'Put it in place even if it is unusable or has lost over half its entries'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand update" -l dry-run -d 'Change nothing; show what would be added and removed, and which logged mail would fare differently'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand update" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand report" -l sender -d 'Show the lines whose envelope sender or From is this address, or is at this domain' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand report" -l recipient -d 'Show the lines for this recipient or domain' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand report" -l ref -d 'Show the line of the refusal that ended with this reference' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand report" -l queue-id -d 'Show the lines of the message with this queue ID' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand report" -l client -d 'Show the lines of mail from this IP address or network' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand report" -l verdict -d 'Show the lines with one of these verdicts, separated by commas' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand report" -l since -d 'Leave out what is older: 90m, 2d, yesterday, 2027-01-02 or "2027-01-02 09:30"' -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand report" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand report" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand report" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand report" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand report" -l json -d 'Print each selected line as a JSON object, and no summary'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand report" -l replay -d 'Judge the selected mail again by the lists on disk, dry runs included, and show what would change'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand report" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand export" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand export" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand export" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand export" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand export" -l guava -d 'Use the serial form that Guava\'s BloomFilter.readFrom reads'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand export" -s h -l help -d 'Print help'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand publish" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand publish" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand publish" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand publish" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand publish" -l whole -d 'Upload all of the list, and not only what Redis lacks'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand publish" -s h -l help -d 'Print help'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand generate" -s c -l config -d 'The configuration file [default: /etc/bloomgate/bloomgate.toml]' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand generate" -l list -d 'A list to use in place of a configuration file; may be repeated' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand generate" -l listen -r
complete -c bloomgate -n "__fish_bloomgate_using_subcommand generate" -l state-dir -d 'The folder for saved lists and the control socket' -r -F
complete -c bloomgate -n "__fish_bloomgate_using_subcommand generate" -s h -l help -d 'Print help'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "run" -d 'Run the daemon in the foreground'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "block" -d 'Add entries that block, or replace equal ones'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "allow" -d 'Add entries that allow, or replace equal ones'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "unblock" -d 'Remove the entries that block these senders'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "show" -d 'Show entries with their notes and how often they have matched'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "prune" -d 'Remove entries that have lapsed'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "rollback" -d 'Put back a list\'s file as it was before the last command that changed it'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "check" -d 'Show the verdict for a sender, and why'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "lint" -d 'Check the configuration and lists, and say how to fix them'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "status" -d 'Show the running daemon\'s lists and verdict counts'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "reload" -d 'Make the daemon read its configuration and lists again, and wait for the outcome'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "update" -d 'Validate a download and put it in place of a list\'s file'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "report" -d 'Summarise verdict logs, or find the lines behind a complaint'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "export" -d 'Write a list\'s Bloom filter for another program to read'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "publish" -d 'Publish a list to Redis once'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "generate" -d 'Write manual pages and shell completions'
complete -c bloomgate -n "__fish_bloomgate_using_subcommand help; and not __fish_seen_subcommand_from run block allow unblock show prune rollback check lint status reload update report export publish generate help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
