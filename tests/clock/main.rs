//! Tests of time. They move the clock, and never wait for it.
#![cfg(test)]

mod issuer;
mod links;
mod simulation;
mod timeline;
