//! A connection for blocking reads alone. It takes entries off the socket one by one, as slices of
//! its buffer: `redis` would allocate every element, and hold a whole reply however large.

use std::io;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use redis::Cmd;
use redis_protocol::resp2::decode::decode_range;
use redis_protocol::resp2::types::RangeFrame;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, timeout, timeout_at};

use super::config::{Address, Config};
use super::dial::{self, Socket};

/// A held event keeps its part of the buffer alive, so the buffer is not large.
const READ_SIZE: usize = 64 << 10;
/// The lines before the entries: `*1`, `*2`, the stream's name in two, and the count.
const HEAD_LINES: usize = 5;

pub(super) struct Reader {
    pub address: Address,
    socket: Box<dyn Socket>,
    buffer: BytesMut,
    expecting: Expecting,
    /// How long the server may be silent beyond the time that a read blocks.
    patience: Duration,
    deadline: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Expecting {
    Nothing,
    Reply,
    Entries(usize),
}

pub(super) enum Item {
    /// A reply of this many entries begins.
    Batch(usize),
    Entry {
        id: Bytes,
        fields: Vec<(Bytes, Bytes)>,
    },
    /// An error reply.
    Refused(String),
}

impl Reader {
    pub async fn open(config: &Config, address: Address) -> io::Result<Self> {
        let mut reader = Self {
            socket: dial::socket(config, &address).await?,
            address,
            buffer: BytesMut::new(),
            expecting: Expecting::Nothing,
            patience: config.timeout,
            deadline: Instant::now(),
        };
        for command in dial::greeting(&config.login) {
            reader.send(&command, Duration::ZERO).await?;
            while !reader.is_idle() {
                match reader.next()? {
                    Some(Item::Refused(error)) => return Err(io::Error::other(error)),
                    Some(_) => {}
                    None => reader.fill().await?,
                }
            }
        }
        Ok(reader)
    }

    pub fn is_idle(&self) -> bool {
        self.expecting == Expecting::Nothing
    }

    pub async fn send(&mut self, command: &Cmd, blocks_for: Duration) -> io::Result<()> {
        self.expecting = Expecting::Reply;
        self.deadline = Instant::now() + blocks_for + self.patience;
        let write = async {
            self.socket.write_all(&command.get_packed_command()).await?;
            self.socket.flush().await
        };
        timeout(self.patience, write).await?
    }

    /// Waits for more bytes. Safe to cancel.
    pub async fn fill(&mut self) -> io::Result<()> {
        if self.buffer.capacity() - self.buffer.len() < READ_SIZE / 16 {
            self.buffer.reserve(READ_SIZE.max(self.buffer.len()));
        }
        // Bytes that lay unread while the pump was full win over a deadline that has passed.
        if timeout_at(self.deadline, self.socket.read_buf(&mut self.buffer)).await?? == 0 {
            return Err(io::Error::other("the server closed the connection"));
        }
        self.deadline = Instant::now() + self.patience;
        Ok(())
    }

    /// The next item, if the buffer holds all of it.
    pub fn next(&mut self) -> io::Result<Option<Item>> {
        if self.expecting == Expecting::Reply && self.buffer.starts_with(b"*1\r\n") {
            return self.head();
        }
        if self.expecting == Expecting::Reply && b"*1\r\n".starts_with(&self.buffer) {
            return Ok(None);
        }
        let Some((frame, length)) = decode_range(&self.buffer).map_err(|_| malformed())? else {
            return Ok(None);
        };
        let bytes = self.buffer.split_to(length).freeze();
        let slice = |frame: &RangeFrame| match *frame {
            RangeFrame::BulkString((start, end)) => bytes.slice(start..end),
            _ => Bytes::new(),
        };
        let item = match (self.expecting, frame) {
            (Expecting::Reply, RangeFrame::Null | RangeFrame::SimpleString(_)) => Item::Batch(0),
            (Expecting::Reply, RangeFrame::Error((start, end))) => {
                Item::Refused(String::from_utf8_lossy(&bytes[start..end]).into_owned())
            }
            (Expecting::Entries(_), RangeFrame::Array(entry)) => match &entry[..] {
                [id, RangeFrame::Array(fields)] => Item::Entry {
                    id: slice(id),
                    fields: fields.chunks_exact(2).map(|f| (slice(&f[0]), slice(&f[1]))).collect(),
                },
                _ => return Err(malformed()),
            },
            _ => return Err(malformed()),
        };
        self.expecting = match self.expecting {
            Expecting::Entries(left @ 2..) => Expecting::Entries(left - 1),
            _ => Expecting::Nothing,
        };
        Ok(Some(item))
    }

    fn head(&mut self) -> io::Result<Option<Item>> {
        let mut lines = self.buffer.split_inclusive(|&byte| byte == b'\n');
        let before: usize = lines.by_ref().take(HEAD_LINES - 1).map(<[u8]>::len).sum();
        let Some(line) = lines.next().filter(|line| line.ends_with(b"\n")) else { return Ok(None) };
        let count = str::from_utf8(&line[1..]).ok().and_then(|text| text.trim_end().parse().ok());
        let count = count.ok_or_else(malformed)?;
        self.buffer.advance(before + line.len());
        self.expecting = if count == 0 { Expecting::Nothing } else { Expecting::Entries(count) };
        Ok(Some(Item::Batch(count)))
    }

    /// Returns once the server has closed its end, and so will deliver nothing more here.
    pub async fn close(mut self) {
        let close = async {
            self.socket.shutdown().await?;
            tokio::io::copy(&mut self.socket, &mut tokio::io::sink()).await
        };
        let _ = timeout(self.patience / 4, close).await;
    }
}

fn malformed() -> io::Error {
    io::Error::other("the server sent a malformed reply")
}
