"""Builds the shipped images while the test engine has a network, so that the tests' own builds find every layer."""

from pathlib import Path

from subsched_dagster.runtime import worker_image
from subsched_dagster.sandbox import engine
from subsched_dagster.sandbox.building import Builder

client = engine.connect()
builder = Builder(client, print, "host")
client.api.tag(builder.shipped("proxy"), "subsched-test-proxy")
client.api.tag(builder.shipped("sandbox", {"TOOLS": "true"}), "subsched-test-sandbox")
worker_image.build(client, print, "host")
worker_image.build_for_a_cluster(builder)
base = builder.own(Path(__file__).parents[1].resolve() / "examples", Path("opencode/Dockerfile"))
client.api.tag(builder.shipped("sandbox", {"BASE": base}), "subsched-test-opencode")
