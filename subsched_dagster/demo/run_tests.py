"""The demo's gate. It runs unittest and writes a JUnit report, so that the demo has verdicts without pytest."""

import sys
import unittest

from junitparser import Failure, Skipped, TestCase, TestSuite


class Reporting(unittest.TextTestResult):
    report = TestSuite("unittest")

    def stopTest(self, test: unittest.TestCase) -> None:
        owner, _, name = test.id().rpartition(".")
        case = TestCase(name, owner)
        if "_FailedTest" in owner:  # how unittest reports a module that cannot be imported
            case = TestCase(f"{name}.py")
        case.result = [Failure() for each, _ in (*self.failures, *self.errors) if each is test]
        case.result = case.result + [Skipped() for each, _ in self.skipped if each is test]
        self.report.add_testcase(case)


if __name__ == "__main__":
    runner = unittest.TextTestRunner(resultclass=Reporting)  # type: ignore[arg-type]
    result = runner.run(unittest.defaultTestLoader.discover("."))
    Reporting.report.write(sys.argv[1])
    sys.exit(not result.wasSuccessful())
