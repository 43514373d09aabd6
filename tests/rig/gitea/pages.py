"""A maintainer at Gitea's own pages, in a browser."""

import os
import re

from playwright.sync_api import expect

from tests.rig.site import until

from .server import PASSWORD

_RIGHT_EDGE = "node => { const r = new Range(); r.selectNodeContents(node); return r.getBoundingClientRect().right }"


class Pages:
    def __init__(self, page, gitea, login):
        self.page, self._gitea, self._repo = page, gitea, f"{gitea.server.url}/{gitea.repo}"
        page.goto(f"{gitea.server.url}/user/login")
        page.fill("#user_name", login)
        page.fill("#password", PASSWORD)
        page.get_by_role("button", name="Sign In").click()
        page.wait_for_url(f"{gitea.server.url}/")

    def read(self, path, name):
        """Return the text of a conversation, and save its picture if SUBSCHED_TEST_PICTURES names a folder."""
        self.page.goto(f"{self._repo}/{path}")
        if folder := os.environ.get("SUBSCHED_TEST_PICTURES"):
            for device, width in (("phone", 390), ("desktop", 1500)):
                self.page.set_viewport_size({"width": width, "height": 950})
                self.page.screenshot(path=f"{folder}/{name}-{device}.png", full_page=True)
        return self.page.locator(".comment-list").inner_text()

    def fits_a_phone(self, words):
        """Say whether the text that holds these words is all on a phone's screen, with nothing to scroll sideways."""
        wide = self.page.viewport_size
        self.page.set_viewport_size({"width": 390, "height": 950})
        edge = self.page.locator(".render-content").get_by_text(words).evaluate(_RIGHT_EDGE)
        self.page.set_viewport_size(wide)
        return edge <= 390

    def comment(self, number, text):
        self.page.goto(f"{self._repo}/issues/{number}")
        self.page.fill("#comment-form textarea[name=content]", text)
        with self.page.expect_navigation():
            self.page.click("#comment-button")

    def request_changes(self, number, on_the_first_line, summary):
        page = self.page
        page.goto(f"{self._repo}/pulls/{number}/files")
        line = page.locator("tr.add-code").first
        line.hover()
        line.locator(".add-code-comment").click()
        page.fill(".comment-code-cloud textarea[name=content]", on_the_first_line)
        page.get_by_role("button", name="Start review").click()
        expect(page.locator(".comment-code-cloud .pending-label")).to_be_visible(timeout=60_000)
        page.click("#review-box .js-btn-review")
        page.fill(".review-box-panel textarea[name=content]", summary)
        with page.expect_navigation():
            page.get_by_role("button", name="Request changes").click()

    def merge(self, number, style):
        """Merge with an entry of the button's menu, such as "Create squash commit", and delete the branch."""
        self._gitea.settled(number)
        until(lambda: self._try_merge(number, style), 90)  # Gitea refuses while it checks a base that has just moved

    def _try_merge(self, number, style):
        page = self.page
        page.goto(f"{self._repo}/pulls/{number}")  # it reloads its merge box until Gitea has checked the last push
        page.click(".merge-button .dropdown")
        page.locator(".merge-button .menu .action-text", has_text=re.compile(f"^{style}$")).click()
        if not page.is_visible("#delete-branch-after-merge"):
            page.click(".merge-button > button")
        page.check("#delete-branch-after-merge", force=True)
        with page.expect_response(re.compile(f"/pulls/{number}/merge$")) as reply:
            page.locator("#pull-request-merge-form button[type=submit]").click()
        if reply.value.ok:
            page.wait_for_selector(".issue-state-label:has-text('Merged')")
        else:
            print("Gitea refused the merge:", reply.value.text())
        return reply.value.ok
