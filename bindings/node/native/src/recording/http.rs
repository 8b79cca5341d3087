//! The core's bounds on holding an HTTP body.

use napi_derive::napi;
use tickline::recording::http::{self, Framing};

#[napi(object, object_from_js = false)]
pub struct HttpBounds {
    pub response_bytes: f64,
    pub response_ms: f64,
    pub request_bytes: f64,
    pub request_ms: f64,
}

#[napi]
pub fn http_bounds() -> HttpBounds {
    HttpBounds {
        response_bytes: http::MOST_HELD_RESPONSE_BYTES as f64,
        response_ms: http::RESPONSE_PATIENCE.as_millis() as f64,
        request_bytes: http::MOST_HELD_REQUEST_BYTES as f64,
        request_ms: http::REQUEST_PATIENCE.as_millis() as f64,
    }
}

#[napi]
pub fn framing_of(content_type: String, has_length: bool) -> &'static str {
    match Framing::of(&content_type, has_length) {
        Framing::Stream => "stream",
        Framing::Whole => "whole",
        Framing::Unknown => "unknown",
    }
}
