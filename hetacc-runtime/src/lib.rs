//! Moves the data of hetacc's loops and runs them.
