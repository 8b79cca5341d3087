//! One deterministic virtual timeline for a whole system.
