//! A server that speaks bare HTTP/2 frames, so that a test decides each one.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
/// Also ACK.
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;

pub const INTERNAL_ERROR: u32 = 2;
pub const REFUSED_STREAM: u32 = 7;

pub struct Peer(TcpStream);

impl Peer {
    /// Takes a connection as far as the client's first ping.
    pub async fn accept(listener: &TcpListener, stream_limit: u32) -> Self {
        let mut peer = Self(listener.accept().await.unwrap().0);
        peer.0.set_nodelay(true).unwrap();
        peer.0.read_exact(&mut [0; 24]).await.unwrap();
        peer.allow(stream_limit).await;
        peer.write(SETTINGS, END_STREAM, 0, &[]).await;
        peer.answer_ping().await;
        peer
    }

    pub async fn allow(&mut self, streams: u32) {
        self.write(SETTINGS, 0, 0, &[&[0, 3], &streams.to_be_bytes()[..]].concat()).await;
    }

    pub async fn answer_ping(&mut self) {
        let (_, payload) = self.until(PING).await;
        self.write(PING, END_STREAM, 0, &payload).await;
    }

    /// The streams of the next requests.
    pub async fn requests(&mut self, count: usize) -> Vec<u32> {
        let mut streams = Vec::new();
        for _ in 0..count {
            streams.push(self.until(DATA).await.0);
        }
        streams
    }

    pub async fn accept_pushes(&mut self, count: usize) {
        for stream in self.requests(count).await {
            self.answer_200(stream).await;
        }
    }

    pub async fn answer_200(&mut self, stream: u32) {
        const STATUS_200: u8 = 0x88;
        self.write(HEADERS, END_STREAM | END_HEADERS, stream, &[STATUS_200]).await;
    }

    pub async fn reset(&mut self, stream: u32, code: u32) {
        self.write(RST_STREAM, 0, stream, &code.to_be_bytes()).await;
    }

    pub async fn go_away(&mut self, last_stream: u32, code: u32) {
        self.write(GOAWAY, 0, 0, &[last_stream.to_be_bytes(), code.to_be_bytes()].concat()).await;
    }

    /// Unlike dropping, this lets the client read all that was written.
    pub async fn hang_up(&mut self) {
        self.0.shutdown().await.unwrap();
    }

    async fn until(&mut self, kind: u8) -> (u32, Vec<u8>) {
        loop {
            let mut head = [0; 9];
            self.0.read_exact(&mut head).await.unwrap();
            let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
            self.0.read_exact(&mut payload).await.unwrap();
            if head[3] == kind {
                return (u32::from_be_bytes(head[5..].try_into().unwrap()), payload);
            }
        }
    }

    async fn write(&mut self, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
        let length = (payload.len() as u32).to_be_bytes();
        self.0.write_all(&[&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()).await.unwrap();
    }
}
