<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="2" failures="1" errors="0" uuid="93d0cc8c-eb97-40e5-a7ee-5d5d759b4e70" timestamp="2026-12-30T06:56:53.278+00:00" time="0.012">
    <testsuite name="demo" tests="2" disabled="0" errors="0" failures="1">
        <testcase name="tests::adds" classname="demo" timestamp="2026-12-30T06:56:53.278+00:00" time="0.008">
        </testcase>
        <testcase name="tests::bad" classname="demo" timestamp="2026-12-30T06:56:53.278+00:00" time="0.009">
            <failure message="thread &apos;tests::bad&apos; (21403) panicked at src/lib.rs:13:24" type="test failure with exit code 101">thread &apos;tests::bad&apos; (21403) panicked at src/lib.rs:13:24:
explicit panic
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <system-out>
running 1 test
test tests::bad ... FAILED

failures:

failures:
    tests::bad

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 1 filtered out; finished in 0.00s

</system-out>
            <system-err>
thread &apos;tests::bad&apos; (21403) panicked at src/lib.rs:13:24:
explicit panic
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
    </testsuite>
</testsuites>
