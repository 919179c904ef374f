//! One message a line, on standard input and output.
//!
//! A thread reads and dispatches, and runs each call as far as it goes without waiting; only a call
//! that waits becomes a task. Another thread writes, many replies at a time.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::protocol::{MAX_MESSAGE_BYTES, frame, too_large};
use crate::server::{Core, Dispatched, Exchange, Link, Transport};

const BUFFER_BYTES: usize = 64 << 10;
/// Output that may wait for a slow client before the server stops reading from it.
const MAX_BACKLOG_BYTES: usize = 4 << 20;
/// How long input waits at the limit of calls. A burst of quick calls then goes through, while a
/// cancellation still gets past slow ones.
const VACANCY_WAIT: Duration = Duration::from_millis(250);

/// The two ends of the protocol stream.
pub(crate) struct Pipes {
    input: Box<dyn Read + Send>,
    output: Box<dyn Write + Send>,
}

impl Pipes {
    /// Takes standard input and output for the protocol alone. From here on `println!` goes to
    /// standard error, and a child process reads nothing.
    #[cfg(unix)]
    pub(crate) fn claim() -> io::Result<Self> {
        use std::fs::File;
        use std::os::fd::AsFd;

        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        rustix::stdio::dup2_stdout(io::stderr())?;
        rustix::stdio::dup2_stdin(io::pipe()?.0)?;
        Ok(Self {
            input: Box::new(input),
            output: Box::new(output),
        })
    }

    #[cfg(not(unix))]
    pub(crate) fn claim() -> io::Result<Self> {
        Ok(Self {
            input: Box::new(io::stdin()),
            output: Box::new(io::stdout()),
        })
    }

    /// Starts serving. The server begins to drain when the input ends or the output breaks.
    pub(crate) fn serve(self, core: &Arc<Core>) -> io::Result<()> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let room = Arc::new(Semaphore::new(MAX_BACKLOG_BYTES));
        let reader = Reader {
            link: Link::new(Arc::clone(core), Transport::Stdio, None),
            core: Arc::clone(core),
            outbox: Outbox {
                sender,
                room: Arc::clone(&room),
            },
            runtime: Handle::current(),
            replies: Vec::new(),
            overloaded: false,
        };
        let (writing, reading) = (Arc::clone(core), Arc::clone(core));
        std::thread::Builder::new()
            .name("stdout".into())
            .spawn(move || {
                if let Err(error) = write_all(self.output, receiver, &room) {
                    tracing::info!(%error, "standard output is closed; stopping");
                    room.close();
                    writing.draining.cancel();
                    writing.aborting.cancel();
                }
            })?;
        std::thread::Builder::new()
            .name("stdin".into())
            .spawn(move || {
                let _drain = reading.draining.drop_guard_ref();
                if let Err(error) = reader.read_all(self.input) {
                    tracing::error!(%error, "cannot read standard input; stopping");
                }
            })?;
        Ok(())
    }
}

/// Whole lines. The token makes a shutdown wait until they are written.
struct Chunk(Vec<u8>, TaskTrackerToken);

#[derive(Clone)]
struct Outbox {
    sender: mpsc::UnboundedSender<Chunk>,
    room: Arc<Semaphore>,
}

impl Outbox {
    async fn send(&self, chunk: Chunk) {
        // Both fail only once the output is closed, and the server is then stopping.
        if let Ok(room) = self.room.acquire_many(weight(&chunk.0) as u32).await {
            room.forget();
            let _ = self.sender.send(chunk);
        }
    }
}

fn weight(lines: &Vec<u8>) -> usize {
    lines.capacity().min(MAX_BACKLOG_BYTES)
}

fn write_all(
    output: impl Write,
    mut chunks: mpsc::UnboundedReceiver<Chunk>,
    room: &Semaphore,
) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
    while let Some(Chunk(lines, _unwritten)) = chunks.blocking_recv() {
        output.write_all(&lines)?;
        room.add_permits(weight(&lines));
        if chunks.is_empty() {
            output.flush()?;
        }
    }
    Ok(())
}

struct Reader {
    core: Arc<Core>,
    link: Link,
    outbox: Outbox,
    runtime: Handle,
    /// Lines that go out together once the input runs dry.
    replies: Vec<u8>,
    overloaded: bool,
}

impl Reader {
    fn read_all(mut self, input: impl Read) -> io::Result<()> {
        let runtime = self.runtime.clone();
        let _context = runtime.enter();
        let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
        let mut line = Vec::new();
        let mut busy = None;
        loop {
            line.clear();
            line.shrink_to(BUFFER_BYTES);
            let limit = (MAX_MESSAGE_BYTES + "\r\n".len()) as u64;
            if input.by_ref().take(limit).read_until(b'\n', &mut line)? == 0 {
                return Ok(());
            }
            if busy.is_none() {
                busy = Some(self.core.tasks.token());
                if self.core.draining.is_cancelled() {
                    return Ok(());
                }
            }
            let is_cut = line.len() as u64 == limit && !line.ends_with(b"\n");
            let message = line
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(&line)
                .trim_ascii();
            if is_cut || message.len() > MAX_MESSAGE_BYTES {
                self.push(&frame::error(None, &too_large()));
            } else if !message.is_empty() {
                self.receive(message);
            }
            if is_cut {
                self.flush();
                busy = None;
                input.skip_until(b'\n')?;
            }
            if memchr::memchr(b'\n', input.buffer()).is_none() {
                self.flush();
                busy = None;
            }
        }
    }

    fn receive(&mut self, message: &[u8]) {
        self.wait_for_vacancy();
        match self.link.receive(message).started() {
            Dispatched::Accepted => {}
            Dispatched::Reply(reply) => self.push(&reply.body),
            Dispatched::Running(exchange) => self.forward(exchange),
        }
        if let Some(changes) = self.link.take_changes() {
            self.flush();
            self.forward(changes);
        }
    }

    fn wait_for_vacancy(&mut self) {
        if !self.core.calls.is_full() {
            self.overloaded = false;
        } else if !self.overloaded {
            self.flush();
            // Calls that only wait for the client to read are no overload.
            drop(self.runtime.block_on(self.outbox.room.acquire()));
            let vacancy = tokio::time::timeout(VACANCY_WAIT, self.core.calls.vacancy());
            self.overloaded = self.runtime.block_on(vacancy).is_err();
        }
    }

    fn forward(&self, mut exchange: Exchange) {
        let (outbox, tasks) = (self.outbox.clone(), self.core.tasks.clone());
        self.core.spawn(async move {
            while let Some(message) = exchange.next().await {
                let mut line = message.into_body();
                line.push(b'\n');
                outbox.send(Chunk(line, tasks.token())).await;
            }
        });
    }

    fn push(&mut self, message: &[u8]) {
        self.replies.reserve(message.len() + 1);
        self.replies.extend_from_slice(message);
        self.replies.push(b'\n');
        if self.replies.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if !self.replies.is_empty() {
            let chunk = Chunk(std::mem::take(&mut self.replies), self.core.tasks.token());
            self.runtime.block_on(self.outbox.send(chunk));
        }
    }
}
