//! What `rdkafka` has no safe way to do: share consumers, and headers whose names are not UTF-8,
//! on which it panics. This is the only `unsafe` code in craft.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};

use rdkafka::bindings as sys;
use rdkafka::message::BorrowedMessage;

/// A consumed message that librdkafka keeps alive for `'a`.
#[derive(Clone, Copy)]
pub(super) struct Message<'a>(*const sys::rd_kafka_message_t, PhantomData<&'a ()>);

impl<'a> Message<'a> {
    pub fn of(message: &'a BorrowedMessage<'_>) -> Self {
        Self(message.ptr(), PhantomData)
    }

    fn fields(self) -> &'a sys::rd_kafka_message_t {
        // SAFETY: the pointer is valid for as long as its owner is borrowed.
        unsafe { &*self.0 }
    }

    pub fn topic(self) -> &'a [u8] {
        if self.fields().rkt.is_null() {
            return b"";
        }
        // SAFETY: a message holds a reference to its topic, which owns the name.
        unsafe { text(sys::rd_kafka_topic_name(self.fields().rkt)) }
    }

    pub fn partition(self) -> i32 {
        self.fields().partition
    }

    pub fn offset(self) -> i64 {
        self.fields().offset
    }

    pub fn key(self) -> &'a [u8] {
        // SAFETY: the message owns that many bytes there.
        unsafe { bytes(self.fields().key, self.fields().key_len) }
    }

    pub fn payload(self) -> &'a [u8] {
        // SAFETY: the message owns that many bytes there.
        unsafe { bytes(self.fields().payload, self.fields().len) }
    }

    /// In milliseconds since 1970.
    pub fn timestamp(self) -> Option<i64> {
        // SAFETY: the message is valid, and the type of the timestamp need not be asked for.
        Some(unsafe { sys::rd_kafka_message_timestamp(self.0, null_mut()) }).filter(|ms| *ms >= 0)
    }

    /// Names and values; a null value is empty.
    pub fn headers(self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        let mut headers = null_mut();
        // SAFETY: the message is valid. Without headers, the pointer stays null.
        unsafe { sys::rd_kafka_message_headers(self.0, &mut headers) };
        (0..).map_while(move |index| {
            let (mut name, mut value, mut size) = (null(), null(), 0);
            // SAFETY: the message owns its headers, and an index past the last gives an error.
            unsafe {
                let found = !headers.is_null()
                    && sys::rd_kafka_header_get_all(
                        headers, index, &mut name, &mut value, &mut size,
                    ) == NO_ERROR;
                found.then(|| (text(name), bytes(value, size)))
            }
        })
    }
}

const NO_ERROR: sys::rd_kafka_resp_err_t = sys::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR;

/// # Safety
/// `start` is null, or `size` bytes there live for `'a`.
unsafe fn bytes<'a>(start: *const c_void, size: usize) -> &'a [u8] {
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), size) } }
}

/// # Safety
/// `start` is null, or a C string that lives for `'a`.
unsafe fn text<'a>(start: *const c_char) -> &'a [u8] {
    if start.is_null() { &[] } else { unsafe { CStr::from_ptr(start) }.to_bytes() }
}
