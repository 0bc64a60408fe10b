"""Running a `Model` on the host: decoding, cutting, batching, and keeping compiled code."""
