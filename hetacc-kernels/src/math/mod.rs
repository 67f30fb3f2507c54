//! The float functions of `std`, for a device that has no C library.
