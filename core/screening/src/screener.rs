//! The screener's side of its talk with the custom mutator.

use std::collections::VecDeque;
use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use findings::files;
use findings::layout::{QUEUE, SCREENED};
use shim_target::Backend;

use crate::far::FarSearch;
use crate::reports::Archive;
use crate::search::orders::{Order, Searcher};
use crate::search::turns::{Find, Search, SearchLimits};
use crate::share::{Share, TURN};
use crate::wire;

const COUNT_SAVED_EVERY: Duration = Duration::from_millis(200);

/// Whether the custom mutator has started this process as its screener.
pub fn is_asked_for() -> bool {
    env::var_os(wire::SCREENER_VARIABLE).is_some()
}

/// Tells the custom mutator to do without a screener.
pub fn decline() -> Result<()> {
    Ok(wire::send(socket()?, wire::DECLINED, &[])?)
}

fn socket() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// Screens until afl-fuzz ends.
pub fn serve(backend: &dyn Backend) -> Result<()> {
    let request = env::var(wire::SCREENER_VARIABLE)?;
    let (seed, longest_input) = request.split_once(' ').context("the custom mutator is another program's")?;
    let instance = PathBuf::from(env::var_os("__AFL_OUT_DIR").context("only afl-fuzz can start a screener")?);
    let start = Instant::now();
    let (seed, longest_input) = (seed.parse()?, longest_input.parse()?);
    let search: Box<dyn Searcher> = match backend.open_far()? {
        Some(target) => Box::new(FarSearch::start(target, seed, longest_input)?),
        None => {
            Box::new(Search::start(backend.open()?, seed, SearchLimits { longest_input, timeout: backend.timeout() })?)
        }
    };
    let mut screener = Screener::new(search, &instance)?;
    screener.share.allow_for_start(start.elapsed());

    let mut socket = BufReader::new(socket()?);
    let mut body = Vec::new();
    let mut answer = Some(Vec::new());
    loop {
        let sent = answer.map_or(Ok(()), |answer| wire::send(socket.get_ref(), wire::ANSWER, &answer));
        answer = match sent.and_then(|()| wire::receive(&mut socket, &mut body)) {
            Ok(wire::ENTRY) => {
                screener.unread.push_back((OsStr::from_bytes(&body).into(), true));
                None
            }
            Ok(wire::STAGE) => {
                screener.start_stage(&body);
                None
            }
            Ok(wire::TURN) => Some(screener.take_turn()?),
            Ok(tag) => bail!("the custom mutator sent the unknown message {tag}"),
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset
                ) =>
            {
                return screener.save_count();
            }
            Err(error) => return Err(error.into()),
        };
    }
}

struct Screener {
    search: Box<dyn Searcher>,
    archive: Archive,
    finds: VecDeque<Find>,
    screened: u64,
    share: Share,
    /// Queue entries that are still to be learned from, and whether each is news.
    unread: VecDeque<(PathBuf, bool)>,
    /// The entry that afl-fuzz is working on.
    in_hand: Vec<u8>,
    count_file: PathBuf,
    earlier_count: u64,
    count_is_due: Instant,
}

impl Screener {
    fn new(search: Box<dyn Searcher>, instance: &Path) -> Result<Self> {
        let count_file = instance.join(SCREENED);
        Ok(Self {
            search,
            archive: Archive::new(instance),
            finds: VecDeque::new(),
            screened: 0,
            share: Share::new(),
            unread: files::entries(&instance.join(QUEUE))?.into_iter().map(|path| (path, false)).collect(),
            in_hand: Vec::new(),
            earlier_count: fs::read_to_string(&count_file).ok().and_then(|text| text.trim().parse().ok()).unwrap_or(0),
            count_file,
            count_is_due: Instant::now(),
        })
    }

    fn start_stage(&mut self, in_hand: &[u8]) {
        in_hand.clone_into(&mut self.in_hand);
        self.share.start_stage();
    }

    fn take_turn(&mut self) -> Result<Vec<u8>> {
        let is_screening = self.finds.is_empty() && self.share.is_owed_time();
        if is_screening {
            self.screen()?;
        }
        self.share.end_turn();
        let Some(find) = self.finds.pop_front() else {
            // afl-fuzz updates its screen, and heeds signals and -V, only after a run of its own.
            return Ok(if is_screening { self.in_hand.clone() } else { Vec::new() });
        };
        find.counted.iter().for_each(|rejection| self.archive.uncount(rejection));
        Ok(find.input)
    }

    /// Gives the worth of what was found, in new edges.
    fn order(&mut self, order: Order) -> Result<f64> {
        let progress = self.search.obey_and_save(order, &mut self.archive)?;
        self.screened = progress.screened;
        self.finds.extend(progress.finds);
        Ok(progress.gain)
    }

    fn screen(&mut self) -> Result<()> {
        let start = Instant::now();
        let deadline = start + TURN;
        while Instant::now() < deadline
            && let Some((path, is_news)) = self.unread.pop_front()
        {
            let name = files::name_of(&path);
            // afl-fuzz may have moved the file, and has run it in any case.
            let Ok(input) = files::read_input(&path) else {
                continue;
            };
            let gain = self.order(Order::Learn(input))?;
            if is_news && !name.contains("sync:") && !name.contains("op:screen") {
                self.share.credit_afl(gain);
            }
        }
        let left = deadline.saturating_duration_since(Instant::now());
        let gain = if self.unread.is_empty() { self.order(Order::Run(left))? } else { 0.0 };
        self.share.credit_screening(gain, start.elapsed());
        if Instant::now() > self.count_is_due {
            self.save_count()?;
        }
        Ok(())
    }

    fn save_count(&mut self) -> Result<()> {
        self.count_is_due = Instant::now() + COUNT_SAVED_EVERY;
        files::write(&self.count_file, self.earlier_count.saturating_add(self.screened).to_string().as_bytes())
    }
}
