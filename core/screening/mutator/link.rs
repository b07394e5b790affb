//! Starts the screener, talks to it, and starts it again if it dies or gets stuck.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::wire;

/// Enough to load from the cache. A screener that must compile is left to it while afl-fuzz goes on.
const START_WAIT: Duration = Duration::from_millis(500);
/// A target that is slow to load is slow to run, so a stage of afl-fuzz's own would keep its screener waiting for long.
/// The screener gets this many times what afl-fuzz took to start, in turns that let afl-fuzz heed signals and -V.
const PATIENCE_FACTOR: u32 = 3;
const LONGEST_PATIENCE: Duration = Duration::from_secs(10);
const WAITING_TURN: Duration = Duration::from_millis(20);
/// Enough for the wait, the longest stage and its finds. Those that are left over take no time.
const TURNS_OF_STAGE: u32 = 10_000;
const STUCK_AFTER: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const AFL_LONGEST_INPUT: usize = 1 << 20;

pub struct Mutator {
    seed: u32,
    screener: Option<Screener>,
    /// `None` once a screener has declined.
    next_start: Option<Instant>,
    pause: Duration,
    /// Named at the next stage, since afl-fuzz may tell us of an entry before it writes the file.
    new_entries: Vec<Vec<u8>>,
    answer: Vec<u8>,
    /// Whether the screener still wants turns in this stage.
    is_in_stage: bool,
    /// When afl-fuzz loaded the mutator, until the first stage.
    loaded: Option<Instant>,
    /// While the first stage waits for the screener: until when, and the stage's input.
    waiting: Option<(Instant, Vec<u8>)>,
}

struct Screener {
    process: Child,
    socket: BufReader<UnixStream>,
    is_ready: bool,
}

impl Drop for Screener {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

impl Mutator {
    pub fn new(seed: u32) -> Self {
        let (now, new_entries, answer) = (Some(Instant::now()), Vec::new(), Vec::new());
        Self {
            seed,
            screener: None,
            next_start: now,
            pause: FIRST_PAUSE,
            new_entries,
            answer,
            is_in_stage: false,
            loaded: now,
            waiting: None,
        }
    }

    /// A screener reads the whole queue when it starts.
    pub fn note_entry(&mut self, path: &[u8]) {
        if self.screener.is_some() {
            self.new_entries.push(path.to_vec());
        }
    }

    /// Gives the most turns that the screener may want.
    pub fn start_stage(&mut self, input: &[u8]) -> u32 {
        let patience = self.loaded.take().map(|loaded| (loaded.elapsed() * PATIENCE_FACTOR).min(LONGEST_PATIENCE));
        let deadline = patience.map(|patience| Instant::now() + patience);
        self.waiting = None;
        match self.join_stage(input) {
            Ok(true) => TURNS_OF_STAGE,
            Ok(false) if deadline.is_some() && self.screener.is_some() => {
                self.waiting = deadline.map(|deadline| (deadline, input.to_vec()));
                TURNS_OF_STAGE
            }
            Ok(false) => 0,
            Err(error) => {
                self.give_up(&error);
                0
            }
        }
    }

    pub fn take_turn(&mut self) -> &mut [u8] {
        if let Some((deadline, input)) = self.waiting.take() {
            match self.join_stage(&input) {
                Ok(false) if Instant::now() < deadline => {
                    thread::sleep(WAITING_TURN);
                    self.answer.clone_from(&input);
                    self.waiting = Some((deadline, input));
                    return &mut self.answer;
                }
                Ok(_) => {}
                Err(error) => self.give_up(&error),
            }
        }
        self.answer.clear();
        if let Some(Screener { socket, .. }) = self.screener.as_mut().filter(|_| self.is_in_stage)
            && let Err(error) =
                wire::send(socket.get_ref(), wire::TURN, &[]).and_then(|()| wire::receive(socket, &mut self.answer))
        {
            self.answer.clear();
            self.give_up(&error);
        }
        self.is_in_stage = !self.answer.is_empty();
        &mut self.answer
    }

    /// Says whether a screener is ready, and has been told of the stage.
    fn join_stage(&mut self, input: &[u8]) -> io::Result<bool> {
        self.is_in_stage = false;
        let screener = match &mut self.screener {
            Some(screener) => screener,
            None if self.next_start.is_none_or(|start| start > Instant::now()) => return Ok(false),
            None => {
                self.seed = self.seed.wrapping_add(1);
                self.screener.insert(Screener::start(self.seed)?)
            }
        };
        if !screener.is_ready {
            match wire::receive(&mut screener.socket, &mut self.answer) {
                Ok(wire::ANSWER) => screener.is_ready = true,
                Ok(wire::DECLINED) => {
                    (self.screener, self.next_start) = (None, None);
                    return Ok(false);
                }
                Ok(_) => return Err(ErrorKind::InvalidData.into()),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    return screener.socket.get_ref().set_nonblocking(true).map(|()| false);
                }
                Err(error) => return Err(error),
            }
            screener.socket.get_ref().set_nonblocking(false)?;
            screener.socket.get_ref().set_read_timeout(Some(STUCK_AFTER))?;
        }
        for path in self.new_entries.drain(..) {
            wire::send(screener.socket.get_ref(), wire::ENTRY, &path)?;
        }
        wire::send(screener.socket.get_ref(), wire::STAGE, input)?;
        self.is_in_stage = true;
        Ok(true)
    }

    fn give_up(&mut self, error: &io::Error) {
        eprintln!("afl-shim: the screener stopped ({error}), and starts again in {:.1?}", self.pause);
        self.screener = None;
        self.new_entries.clear();
        self.next_start = Some(Instant::now() + self.pause);
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
    }
}

impl Screener {
    fn start(seed: u32) -> io::Result<Self> {
        // `env::args` is not to be relied on in a library.
        let line = fs::read("/proc/self/cmdline")?;
        let words: Vec<&OsStr> =
            line.strip_suffix(b"\0").unwrap_or(&line).split(|&byte| byte == 0).map(OsStr::from_bytes).collect();
        let after_dashes = words.iter().position(|word| *word == "--").map(|dashes| dashes + 1);
        let by_name = || words.iter().rposition(|word| Path::new(word).ends_with("afl-shim"));
        let start = after_dashes.or_else(by_name).filter(|&start| start < words.len());
        let (options, command) = words.split_at(start.ok_or(io::Error::other("put `--` before afl-shim"))?);

        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(START_WAIT))?;
        ours.set_write_timeout(Some(STUCK_AFTER))?;
        let process = Command::new(command[0])
            .args(&command[1..])
            .env(wire::SCREENER_VARIABLE, format!("{seed} {}", longest_input(options)))
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            // Ctrl-C is for afl-fuzz, whose end is the screener's.
            .process_group(0)
            .spawn()?;
        Ok(Self { process, socket: BufReader::new(ours), is_ready: false })
    }
}

/// afl-fuzz would cut a longer input short, and then not see what the screener saw.
fn longest_input(options: &[&OsStr]) -> usize {
    let given = options.iter().zip(options.iter().skip(1).chain([&OsStr::new("")])).find_map(|(option, next)| {
        let attached = option.as_bytes().strip_prefix(b"-G")?;
        Some(OsString::from(if attached.is_empty() { next } else { OsStr::from_bytes(attached) }))
    });
    let limit = env::var_os("AFL_INPUT_LEN_MAX").or(given);
    limit.and_then(|limit| limit.to_str()?.parse().ok()).unwrap_or(AFL_LONGEST_INPUT)
}
