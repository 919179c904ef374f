//! Gets replies to the thread that writes them, many at a time.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use futures_util::StreamExt;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::BUFFER_BYTES;
use crate::server::{Dispatched, Exchange};

/// Output that may wait for a slow client before the server stops reading from it.
const MAX_BACKLOG_BYTES: usize = 4 << 20;

/// Whole lines. The token makes a shutdown wait until they are written.
struct Chunk(Vec<u8>, TaskTrackerToken);

fn weight(lines: &Vec<u8>) -> usize {
    lines.capacity().min(MAX_BACKLOG_BYTES)
}

/// The way to the [`Writer`].
#[derive(Clone)]
pub(super) struct Outbox {
    chunks: mpsc::UnboundedSender<Chunk>,
    room: Arc<Semaphore>,
    tasks: TaskTracker,
}

pub(super) struct Writer {
    chunks: mpsc::UnboundedReceiver<Chunk>,
    room: Arc<Semaphore>,
}

pub(super) fn channel(tasks: TaskTracker) -> (Outbox, Writer) {
    let (sender, chunks) = mpsc::unbounded_channel();
    let room = Arc::new(Semaphore::new(MAX_BACKLOG_BYTES));
    let outbox = Outbox {
        chunks: sender,
        room: Arc::clone(&room),
        tasks,
    };
    (outbox, Writer { chunks, room })
}

impl Outbox {
    async fn send(&self, lines: Vec<u8>) {
        // Both fail only once the output is closed, and the server is then stopping.
        if let Ok(room) = self.room.acquire_many(weight(&lines) as u32).await {
            room.forget();
            let _ = self.chunks.send(Chunk(lines, self.tasks.token()));
        }
    }

    /// Waits until the client has read enough for more to be sent.
    pub(super) async fn vacancy(&self) {
        drop(self.room.acquire().await);
    }

    async fn forward(self, mut exchange: Exchange) {
        while let Some(message) = exchange.next().await {
            let mut line = message.into_body();
            line.push(b'\n');
            self.send(line).await;
        }
    }
}

impl Writer {
    pub(super) fn write_all(mut self, output: impl Write) -> io::Result<()> {
        let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
        while let Some(Chunk(lines, _unwritten)) = self.chunks.blocking_recv() {
            output.write_all(&lines)?;
            self.room.add_permits(weight(&lines));
            if self.chunks.is_empty() {
                output.flush()?;
            }
        }
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.room.close();
    }
}

/// A reading thread's replies, which go out together once its input runs dry.
pub(super) struct Replies {
    pub(super) outbox: Outbox,
    lines: Vec<u8>,
}

impl Replies {
    pub(super) fn new(outbox: Outbox) -> Self {
        let lines = Vec::new();
        Self { outbox, lines }
    }

    pub(super) fn add(&mut self, dispatched: Dispatched) {
        match dispatched {
            Dispatched::Accepted => {}
            Dispatched::Reply(reply) => self.push(&reply.body),
            Dispatched::Running(exchange) => {
                let forward = self.outbox.clone().forward(exchange);
                self.outbox.tasks.spawn(forward);
            }
        }
    }

    pub(super) fn push(&mut self, message: &[u8]) {
        self.lines.reserve(message.len() + 1);
        self.lines.extend_from_slice(message);
        self.lines.push(b'\n');
        if self.lines.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    pub(super) fn flush(&mut self) {
        if !self.lines.is_empty() {
            Handle::current().block_on(self.outbox.send(std::mem::take(&mut self.lines)));
        }
    }
}
