"""The tokens of a GitHub App: it proves itself with a signed claim, and gets one that lasts an hour."""

import secrets
from datetime import UTC, datetime, timedelta

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from .messages import Refusal, json_reply
from .payloads import timestamp

APP_ID, BOT, INSTALLATION = 4711, "night-shift[bot]", 99


class App:
    def __init__(self, key_file):
        key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        form = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL)
        key_file.write_bytes(key.private_bytes(*form, serialization.NoEncryption()))
        self._public = key.public_key()
        self.settings = {"id": APP_ID, "private_key_file": str(key_file)}
        self.permissions = dict.fromkeys(("contents", "issues", "pull_requests"), "write")
        self.is_installed = True
        self.tokens = {}
        """When each expires."""

    def accepts(self, token):
        return token in self.tokens and datetime.now(UTC) < self.tokens[token]

    def answer(self, request, proof):
        try:
            claims = jwt.decode(proof, self._public, ["RS256"], issuer=str(APP_ID), options={"require": ["exp", "iat"]})
        except jwt.PyJWTError:
            raise Refusal(401, "A JSON web token could not be decoded") from None
        if claims["exp"] - claims["iat"] > 600:
            raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")
        if self.is_installed and request.method == "GET":
            return json_reply(None, {"id": INSTALLATION})
        if not self.is_installed or request.path != f"/app/installations/{INSTALLATION}/access_tokens":
            raise Refusal(404, "Not Found")
        self.tokens[token := f"made-up-app-{secrets.token_hex(12)}"] = datetime.now(UTC) + timedelta(hours=1)
        granted = {"token": token, "expires_at": timestamp(self.tokens[token]), "permissions": self.permissions}
        return json_reply("InstallationToken", granted, 201)
