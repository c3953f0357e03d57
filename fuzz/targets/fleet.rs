#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| bloomgate_fuzz::fleet(data));
