<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="4" failures="1" errors="0" time="22.590267">
	<testsuite tests="4" failures="1" time="0.004000" name="example.com/calc" timestamp="2026-12-30T06:56:29Z">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/calc" name="TestBad" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestBad&#xA;--- FAIL: TestBad (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/calc" name="TestLater" time="0.000000">
			<skipped message="=== RUN   TestLater&#xA;    x_test.go:6: &#xA;--- SKIP: TestLater (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.com/calc" name="TestAdd/small" time="0.000000"></testcase>
		<testcase classname="example.com/calc" name="TestAdd" time="0.000000"></testcase>
	</testsuite>
</testsuites>