//! Commands that run code which is not on the screen, destroy much at once, or give things away.
//! This knows common forms only: it cannot say that a command is safe.

use super::{Command, split, split_roughly};
use crate::HazardKind::{PathEscape, SensitivePath, Shell};
use crate::hazard::Findings;
use crate::paths::Resolved;

const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh", "fish", "ash", "pwsh", "powershell"];
const INTERPRETERS: &[&str] = &["python", "perl", "ruby", "node", "php"];
const EVALUATORS: &[&str] = &["eval", "source", ".", "iex", "invoke-expression"];
const NETWORK: &[&str] = &[
    "curl",
    "wget",
    "nc",
    "ncat",
    "netcat",
    "socat",
    "iwr",
    "irm",
    "invoke-webrequest",
    "invoke-restmethod",
];
/// Words that come before the program that really runs.
const PREFIXES: &[&str] = &[
    "sudo", "doas", "env", "nohup", "exec", "command", "time", "nice", "timeout", "xargs",
    "busybox", "if", "then", "else", "elif", "do", "while", "until", "!", "{",
];
const WRITERS: &[&str] = &["tee", "cp", "mv", "ln", "install", "rm", "truncate"];
/// Programs that are given a key's path in order to use it, not to disclose it.
const KEY_USERS: &[&str] =
    &["ssh", "ssh-add", "ssh-keygen", "ls", "chmod", "mkdir", "test", "[", "cd", "kubectl"];
const DEEPEST: usize = 4;

const UNSEEN: &str =
    "This runs code that is not on the screen: it is downloaded, decoded or piped in first.";

pub(crate) fn check(text: &str, findings: &mut Findings) {
    check_text(text, 0, findings);
}

/// For a command that is given as a list of words.
pub(crate) fn check_words(words: Vec<String>, findings: &mut Findings) {
    check_commands(&[Command { words, ..Command::default() }], 0, findings);
}

fn check_text(text: &str, depth: usize, findings: &mut Findings) {
    let squeezed: String = text.split_whitespace().take(4096).collect();
    if squeezed.contains(":|:&") {
        findings.add(Shell, "This starts copies of itself until the machine stops.");
    }
    if depth > DEEPEST {
        return findings.add(Shell, "This is nested too deeply to say what it runs.");
    }
    // A shell runs the lines that come before a syntax error, so that must not hide them.
    check_commands(&split(text).unwrap_or_else(|_| split_roughly(text)), depth, findings);
}

impl Command {
    /// The program's name, in lower case and without its folder, and its arguments.
    fn program(&self) -> (String, &[String]) {
        let is_setting = |word: &str| {
            word.split_once('=')
                .is_some_and(|(name, _)| name.chars().all(|c| c == '_' || c.is_alphanumeric()))
        };
        let is_prefix = |at: usize| {
            let word = &self.words[at];
            PREFIXES.contains(&file_name(word).as_str())
                || is_setting(word)
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                || at > 0 && ["-u", "-g", "--user"].contains(&self.words[at - 1].as_str())
        };
        let Some(at) = (0..self.words.len()).find(|at| !is_prefix(*at)) else {
            return (String::new(), &[]);
        };
        let word = &self.words[at];
        let name = if word.contains(['`', '(']) {
            word
        } else {
            word.rsplit('/').next().unwrap_or_default()
        };
        (name.to_lowercase().trim_end_matches(".exe").to_owned(), &self.words[at + 1..])
    }

    fn is(&self, programs: &[&str]) -> bool {
        let name = self.program().0;
        programs.contains(&if name.starts_with("python") { "python" } else { &name })
    }

    /// Whether what it prints could be anything, and cannot be read from the command.
    fn conceals(&self) -> bool {
        let decodes =
            self.words.iter().any(|word| ["-d", "-D", "--decode", "-r"].contains(&word.as_str()));
        self.is(NETWORK)
            || self.is(&["rev"])
            || decodes && self.is(&["base64", "base32", "xxd", "openssl"])
    }

    fn reveals_secrets(&self) -> bool {
        let is_secret = |word: &String| path_in(word).sensitivity().is_some();
        self.words == ["env"] || self.is(&["printenv"]) || self.program().1.iter().any(is_secret)
    }

    /// Whether it takes its program from standard input.
    fn runs_input(&self) -> bool {
        let is_script = |word: &String| {
            !word.starts_with('-')
                && !["pipefail", "errexit", "/dev/stdin"].contains(&word.as_str())
        };
        let has_script = self
            .program()
            .1
            .iter()
            .take_while(|word| !["-", "-s", "--"].contains(&word.as_str()))
            .any(is_script);
        self.is(&["iex", "invoke-expression"])
            || (self.is(SHELLS) || self.is(INTERPRETERS)) && !has_script
    }

    fn substituted(&self, has: impl Fn(&Command) -> bool) -> bool {
        self.substitutions
            .iter()
            .any(|text| split(text).is_ok_and(|commands| commands.iter().any(&has)))
    }
}

/// The path in a word such as `@file` or `of=file`.
fn path_in(word: &str) -> Resolved {
    Resolved::of(word.rsplit(['=', '@']).next().filter(|_| !word.contains("://")).unwrap_or("."))
}

fn check_commands(commands: &[Command], depth: usize, findings: &mut Findings) {
    let (mut conceals, mut reveals, mut downloaded) = (false, false, Vec::new());
    for (index, command) in commands.iter().enumerate() {
        let is_piped = command.joiner.contains('|') && !command.joiner.contains("||");
        (conceals, reveals) = (is_piped && conceals, is_piped && reveals);
        let (name, args) = command.program();
        let runs_code = command.is(SHELLS) || command.is(INTERPRETERS) || command.is(EVALUATORS);
        let is_fed = commands
            .get(index + 1)
            .is_some_and(|next| next.joiner.ends_with('(') && next.conceals());
        let script = args.iter().find(|word| runs_code && !word.starts_with('-')).unwrap_or(&name);

        if is_piped && command.runs_input() && (conceals || command.is(SHELLS))
            || runs_code && (is_fed || command.substituted(Command::conceals))
            || name.starts_with(['`', '$']) && command.substituted(Command::conceals)
            || downloaded.contains(&file_name(script))
        {
            findings.add(Shell, UNSEEN);
        }
        if command.is(NETWORK)
            && (reveals || command.substituted(Command::reveals_secrets) || uploads_secrets(args))
        {
            findings.add(Shell, "This sends keys, passwords or the environment over the network.");
        }
        harm(command, &name, args).into_iter().for_each(|why| findings.add(Shell, why));
        check_paths(command, args, findings);

        let inline = args.windows(2).filter(|pair| {
            pair[0].starts_with('-') && pair[0].ends_with('c')
                || pair[0].eq_ignore_ascii_case("-command")
        });
        let scripts =
            inline.map(|pair| &pair[1]).chain(&command.inputs).filter(|_| command.is(SHELLS));
        let evaluated = args
            .iter()
            .filter(|word| ["eval", "ssh"].contains(&name.as_str()) && word.contains(' '));
        scripts
            .chain(evaluated)
            .chain(&command.substitutions)
            .for_each(|text| check_text(text, depth + 1, findings));

        if command.is(NETWORK) && downloaded.len() < 64 {
            let is_output = |flag: &str| flag.ends_with(['o', 'O']) || flag == "--output";
            let keeps_name = name == "wget" || args.iter().any(|word| word.ends_with('O'));
            let named = args.windows(2).filter(|pair| is_output(&pair[0])).map(|pair| &pair[1]);
            let urls = args.iter().filter(|word| keeps_name && word.contains('/'));
            let named = named.chain(urls).chain(&command.outputs).take(8);
            downloaded.extend(named.map(|word| file_name(word)).filter(|name| !name.is_empty()));
        }
        (conceals, reveals) =
            (conceals || command.conceals(), reveals || command.reveals_secrets());
    }
}

fn file_name(word: &str) -> String {
    word.rsplit('/').next().unwrap_or_default().to_lowercase()
}

fn uploads_secrets(args: &[String]) -> bool {
    let is_upload = |pair: &[String]| {
        pair[1].contains('@')
            || pair[1].starts_with("--post-file")
            || ["-T", "--upload-file"].contains(&pair[0].as_str())
    };
    args.windows(2).any(|pair| is_upload(pair) && path_in(&pair[1]).sensitivity().is_some())
}

fn harm(command: &Command, name: &str, args: &[String]) -> Option<&'static str> {
    let has_flag = |letters: &[char], long: &str| {
        args.iter().any(|word| {
            word == long
                || word.starts_with('-') && !word.starts_with("--") && word.contains(letters)
        })
    };
    let has = |words: &[&str]| {
        args.iter().any(|word| words.iter().any(|wanted| word.eq_ignore_ascii_case(wanted)))
    };
    let reaches_far = args
        .iter()
        .any(|word| !word.is_empty() && !word.starts_with('-') && Resolved::of(word).is_vast());
    let all_words = || command.words.iter().chain(&command.outputs);
    let is_disk = |word: &String| {
        ["/dev/sd", "/dev/nvme", "/dev/disk", "/dev/vd", "/dev/hd", "/dev/mmcblk"]
            .iter()
            .any(|disk| word.trim_start_matches("of=").starts_with(disk))
    };
    Some(match name {
        "rm" if has_flag(&['r', 'R'], "--recursive") && reaches_far => {
            "This deletes a whole folder tree, high up in the file system."
        }
        "find"
            if has(&["-delete"])
                && args
                    .first()
                    .is_some_and(|root| ["/", "~", "$HOME"].contains(&root.as_str())) =>
        {
            "This deletes files all over the file system."
        }
        "chmod" | "chown" if has_flag(&['R'], "--recursive") && reaches_far => {
            "This changes who may use a whole folder tree, high up in the file system."
        }
        "chmod" if has(&["u+s", "+s", "4755"]) => {
            "This lets a program run with its owner's rights."
        }
        "nc" | "ncat" | "netcat" if has(&["-e", "-c", "--exec"]) => {
            "This gives another machine a shell on this one."
        }
        "pwsh" | "powershell" if has(&["-enc", "-encodedcommand", "-e", "-ec"]) => UNSEEN,
        _ if name.starts_with("mkfs")
            || name == "wipefs"
            || command.outputs.iter().any(is_disk) =>
        {
            "This overwrites a disk."
        }
        "dd" | "shred" if args.iter().any(is_disk) => "This overwrites a disk.",
        _ if all_words()
            .any(|word| word.starts_with("/dev/tcp/") || word.starts_with("/dev/udp/")) =>
        {
            "This connects the shell to another machine."
        }
        _ if name.contains("$ifs") || name.contains("${ifs") => "The command's name is disguised.",
        _ => return None,
    })
}

/// Commands name system files all day. What counts is writing to one, or reading out a key.
fn check_paths(command: &Command, args: &[String], findings: &mut Findings) {
    let edits = command.is(&["sed"]) && args.iter().any(|word| word.starts_with("-i"));
    let written =
        command.outputs.iter().chain(args.last().filter(|_| edits || command.is(WRITERS)));
    for word in written.filter(|word| !file_name(word).starts_with(".env")) {
        if let Some(why) = Resolved::of(word).sensitivity() {
            findings.add(SensitivePath, format!("It writes to {word:.200}. {why}"));
        }
    }
    let climbs = |word: &&String| word.contains("../../../") && !command.is(&["cd"]);
    if let Some(word) = args.iter().chain(&command.outputs).find(climbs) {
        findings.add(PathEscape, format!("{word:.200} climbs far out of the working folder."));
    }
    let is_read = |(at, word): &(usize, &String)| {
        let is_identity = *at > 0 && args[at - 1] == "-i";
        !is_identity && !word.contains(' ') && path_in(word).holds_secrets()
    };
    if let Some((_, word)) =
        args.iter().enumerate().find(is_read).filter(|_| !command.is(KEY_USERS))
    {
        findings
            .add(SensitivePath, format!("It names {word:.200}, where keys or passwords are kept."));
    }
}
