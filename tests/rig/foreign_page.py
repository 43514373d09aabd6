"""Another site's page, on a loopback port of its own, that tries each way a browser has to send the UI a mutation."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_PAGE = """<!doctype html><body><a href="UI/runs">A plain link</a><script>
const ui = "UI", mutation = MUTATION;
const body = JSON.stringify({query: mutation}), address = `${ui}/graphql?query=${encodeURIComponent(mutation)}`;
const add = (tag, properties, parent = document.body) =>
  parent.appendChild(Object.assign(document.createElement(tag), properties));
const ended = element => new Promise(done => { element.onload = element.onerror = done; });
const post = (url, options) => fetch(url, {method: "POST", ...options}).catch(() => {});

function form(method) {
  const frame = add("iframe", {name: method}), form = add("form", {method, action: address, target: method});
  add("input", {name: "query", value: mutation}, form);
  const loaded = ended(frame);
  form.submit();
  return loaded;
}

function socket() {
  const opened = new WebSocket(`${ui.replace("http", "ws")}/graphql`, "graphql-ws");
  return new Promise(done => {
    opened.onerror = () => done(false);
    opened.onopen = () => {
      opened.send(JSON.stringify({type: "start", id: "1", payload: {query: mutation}}));
      done(true);
    };
  });
}

async function tryAll() {
  // One at a time, because a browser's cache makes requests for one address wait for each other.
  await ended(add("img", {src: address}));
  await ended(add("img", {referrerPolicy: "no-referrer", src: `${address}&bare`}));
  await ended(add("script", {src: address}));
  await ended(add("link", {rel: "prefetch", href: address}));
  await ended(add("iframe", {src: address}));
  await form("get");
  await form("post");
  await post(address, {mode: "no-cors", body, headers: {"Content-Type": "text/plain"}});
  await post(`${ui}/graphql`, {mode: "no-cors", body, headers: {"Content-Type": "text/plain; application/json"}});
  await post(`${ui}/graphql`, {body, headers: {"Content-Type": "application/json"}});
  await ended(add("iframe", {src: `${ui}/runs`}));
  return socket();
}
</script></body>"""


def launch_mutation(name, **form):
    """Return the GraphQL mutation that launches one of the project `app`'s jobs with this form."""
    config = json.dumps({"ops": {f"app__{name}_task": {"config": form}}} if form else {})
    selector = f'repositoryLocationName: "pipeline", repositoryName: "__repository__", jobName: "app__{name}"'
    parameters = f"selector: {{{selector}}}, runConfigData: {json.dumps(config)}"
    return f"mutation {{ launchRun(executionParams: {{{parameters}}}) {{ __typename }} }}"


@contextmanager
def foreign_page(ui_port, mutation):
    """Serve the page, and yield its address."""
    text = _PAGE.replace("UI", f"http://127.0.0.1:{ui_port}").replace("MUTATION", json.dumps(mutation))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def visit(page, address):
    """Open the foreign page, and wait until it has tried everything. Return which of "socket" and "frame" it got.

    Whether a mutation ran does not show in the browser; look at the store or the runs.
    """
    page.goto(address)
    socket = page.evaluate("tryAll()")
    frame = any(each.url.endswith("/runs") for each in page.frames)
    return [name for name, got in {"socket": socket, "frame": frame}.items() if got]
