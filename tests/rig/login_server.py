"""A stand-in for the providers' login services, with the person in the browser."""

import threading

from tests.rig.model import Model, dummy_jwt

HOSTS = ("platform.claude.com", "auth.openai.com")
BROWSER_CODE = "made-up-browser-code-" + "c" * 27
USER_CODE = "ABCD-12345"
# As long as a real one, which is more than a usual terminal is wide.
LONG_LIVED_TOKEN = "sk-ant-oat01-" + "made-up_" * 11 + "token-A"
REFRESH_TOKEN = "made-up-refresh-token"


class LoginServer(Model):
    def __init__(self):
        super().__init__()
        self.approved = threading.Event()
        """Set it when the person has entered Codex's code."""
        device = {"device_auth_id": "made-up-device", "user_code": USER_CODE, "interval": "1"}
        self.routes["/deviceauth/usercode"] = 200, device

    def answer(self, request):
        reply = super().answer(request)
        if request.path.endswith("/deviceauth/token"):
            grant = {"authorization_code": "made-up", "code_challenge": "made-up", "code_verifier": "made-up"}
            return (200, grant, {}) if self.approved.is_set() else (403, {}, {})
        if (request.host, request.path) == ("auth.openai.com", "/oauth/token"):
            return 200, {"id_token": dummy_jwt(), "access_token": dummy_jwt(), "refresh_token": REFRESH_TOKEN}, {}
        if (request.host, request.path) == ("platform.claude.com", "/v1/oauth/token"):
            if request.body.get("code") != BROWSER_CODE:
                return 400, {"error": "invalid_grant", "error_description": "Invalid 'code' in request."}, {}
            tokens = {"access_token": LONG_LIVED_TOKEN, "refresh_token": REFRESH_TOKEN}
            return 200, {**tokens, "expires_in": request.body.get("expires_in"), "scope": "user:inference"}, {}
        return reply
