"""The files that recordings are kept in. Each kind gives its messages as bytes, and none is ever written to."""
