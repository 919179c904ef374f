//! Receives, inflates and parses an index at the same time, on several threads.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use flate2::read::MultiGzDecoder;
use reqwest::header::CONTENT_ENCODING;
use tokio::sync::mpsc;

use super::read::{ReadError, read};
use crate::HelmError;
use crate::blocking::off_reactor;
use crate::repository::budget::Budget;
use crate::repository::outbound::Reply;
use crate::repository::shown;
use crate::settings::ByteLimit;

const CHUNKS_AHEAD: usize = 2;
const INFLATED_CHUNK_BYTES: u64 = 64 << 10;

/// The buffer of the index that `reply` brings. `limit` applies to the inflated text too.
pub(in crate::repository) async fn download(
    mut reply: Reply<'_>,
    repository: String,
    limit: ByteLimit,
    budget: &Arc<Budget>,
) -> Result<Bytes, HelmError> {
    let reservation = Arc::new(budget.reserve());
    let _stop_parser = reservation.stop_on_drop();
    let (sender, mut body) = channel();
    let coding = reply.headers().get(CONTENT_ENCODING);
    if coding.is_some_and(|coding| coding == "gzip" || coding == "x-gzip") {
        body = inflate(body);
    }
    let parse = {
        let url = reply.url().clone();
        let reservation = Arc::clone(&reservation);
        let runtime = tokio::runtime::Handle::current();
        move || {
            let mut text = body.take(limit.bytes + 1);
            let reserve = |bytes| runtime.block_on(reservation.grow_to(bytes));
            let index = read(&mut text, &repository, &reserve)
                .and_then(|index| Ok(io::copy(&mut text, &mut io::sink()).map(|_| index)?));
            match index {
                _ if text.limit() == 0 => Err(HelmError::too_large(&url, limit)),
                Ok(index) => Ok(index),
                Err(ReadError::Memory(error)) => Err(error),
                Err(ReadError::Limit(problem)) => {
                    Err(HelmError::TooLarge(format!("{}: {problem}", shown(&url))))
                }
                Err(problem) => Err(HelmError::NotARepository(format!(
                    "{repository} is not a Helm repository: its index.yaml cannot be read: {problem}"
                ))),
            }
        }
    };
    let parsed = off_reactor(parse);
    // A failed download returns here, so whatever the parser made of its first part is never used.
    loop {
        let chunk = tokio::select! {
            chunk = reply.chunk(&reservation) => chunk?,
            () = sender.closed() => None,
        };
        let Some(chunk) = chunk else { break };
        let _ = sender.send(Ok(chunk)).await;
    }
    drop(sender);
    Ok(budget.track(parsed.await?))
}

fn inflate(compressed: ChannelReader) -> ChannelReader {
    let (sender, inflated) = channel();
    tokio::task::spawn_blocking(move || {
        let mut decoder = MultiGzDecoder::new(compressed);
        loop {
            let mut chunk = Vec::with_capacity(INFLATED_CHUNK_BYTES as usize);
            let outcome = (&mut decoder)
                .take(INFLATED_CHUNK_BYTES)
                .read_to_end(&mut chunk);
            let last = !matches!(outcome, Ok(1..));
            if sender.blocking_send(outcome.map(|_| chunk.into())).is_err() || last {
                break;
            }
        }
    });
    inflated
}

fn channel() -> (mpsc::Sender<io::Result<Bytes>>, ChannelReader) {
    let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
    let current = Bytes::new();
    (sender, ChannelReader { chunks, current })
}

/// Bytes that another task or thread is still producing.
struct ChannelReader {
    chunks: mpsc::Receiver<io::Result<Bytes>>,
    current: Bytes,
}

impl Read for ChannelReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty()
            && let Some(chunk) = self.chunks.blocking_recv()
        {
            self.current = chunk?;
        }
        (&mut self.current).reader().read(buffer)
    }
}
