"""Labels conversations over HTTP, on this machine's loopback address only.

    python examples/serve.py runs/first 8000
    curl localhost:8000/predict --json '[{"speaker": "Ana", "text": "You did what?"}]'

The body is a list of turns. Each may have a `speaker`, a `text` and an `audio`: a sound file in
base64. This serves one request at a time, and has no authentication.
"""

import base64
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from scfa_jax import Recognizer, Turn, UserError

MAX_BYTES = 50 << 20


def read_turn(speaker: str = "", text: str = "", audio: str | None = None) -> Turn:
    # A client's string must never reach `Turn.audio`, where it would be a path on this machine.
    sound = base64.b64decode(audio, validate=True) if audio else None
    return Turn(speaker=speaker, text=text, audio=sound)


def make_server(recognizer: Recognizer, port: int) -> HTTPServer:
    class Handler(BaseHTTPRequestHandler):
        timeout = 30  # Seconds for which a silent client may hold the server.

        def do_POST(self) -> None:
            size = self.headers.get("Content-Length", "")
            if self.path != "/predict":
                return self.reply(404, {"error": "Post to /predict."})
            if not size.isdecimal() or int(size) > MAX_BYTES:
                return self.reply(413, {"error": f"Give a Content-Length of up to {MAX_BYTES}."})
            try:
                turns = [read_turn(**each) for each in json.loads(self.rfile.read(int(size)))]
            except (TypeError, ValueError) as error:
                return self.reply(400, {"error": f"The body is not a list of turns: {error}"})
            try:
                return self.reply(200, [each.record() for each in recognizer.predict(turns)])
            except UserError as error:
                return self.reply(422, {"error": str(error)})

        def reply(self, status: int, body: Any) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    return HTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    with make_server(Recognizer.load(sys.argv[1]), int(sys.argv[2])) as server:
        print(f"Listening on http://127.0.0.1:{server.server_port}/predict", flush=True)
        server.serve_forever()
