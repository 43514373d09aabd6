"""What `init` chooses where a repository offers more than a gate can take."""

import pytest

from tests.onboarding.drafts import CI, draft, workflow


def test_the_plainest_job_is_chosen_and_an_install_that_only_ci_can_do_is_replaced(fresh):
    jobs = {"property-tests": {"steps": [{"run": "pytest -m property"}]}}
    jobs |= workflow("pip install ${{ steps.a.outputs.wheel }}", "pytest")["jobs"]
    found = draft(fresh, {CI: {"on": "push", "jobs": jobs}, "requirements.txt": ""})
    assert found.setup == ["pip install --user -r requirements.txt pytest"]
    assert found.gate == ["pytest"]


def test_two_services_on_one_port_are_named(fresh):
    services = {"old": {"image": "redis:6"}, "new": {"image": "redis:7"}}
    assert "clashes with the service old" in draft(fresh, {CI: workflow("pytest", services=services)}).missing


@pytest.mark.parametrize(("more", "gate"), [({"test:unit": "mocha"}, "npm run test:unit"), ({}, "npm test")])
def test_an_unpinned_linter_in_the_test_script_is_avoided_or_named(fresh, more, gate):
    found = draft(fresh, {"package.json": {"scripts": {"test": "xo && mocha", **more}}, "test.js": ""})
    assert found.gate == [gate]
    assert ("Commit a lock file" in found.missing) == (not more)
