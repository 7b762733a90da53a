"""A fake chat-completions service that returns scripted responses."""

import base64
import io
import json
import threading

from PIL import Image
from werkzeug import Request, Response

PARIS_JSON = '{"lat": 48.858, "lon": 2.294, "radius_km": 3, "reason": "The Eiffel Tower"}'


def make_completion_response(content, **message):
    """Return a chat completion with `content` and any other `message` fields."""
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **message}}
    body = {"object": "chat.completion", "choices": [choice | {"finish_reason": "stop"}]}
    return Response(json.dumps(body), mimetype="application/json")


def make_error_response(status, message="No", **headers):
    """Return an error response with `status`, `message` and `headers`."""
    body = json.dumps({"error": {"message": message}})
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response(body, status, headers, mimetype="application/json")


class FakeChatServer:
    """A WSGI application that returns each of `queued_responses`, then `default_response`."""

    def __init__(self):
        self.url = ""
        self.queued_responses = []
        self.default_response = make_completion_response(PARIS_JSON)
        self.requests = []
        self._lock = threading.Lock()

    def __call__(self, environ, start_response):
        request = Request(environ)
        request.get_data()
        with self._lock:
            self.requests.append(request)
            if (request.method, request.path) != ("POST", "/v1/chat/completions"):
                response = make_error_response(404, "Unknown address")
            else:
                response = (
                    self.queued_responses.pop(0) if self.queued_responses else self.default_response
                )
        return response(environ, start_response)

    def get_content_parts(self, part_type, request_index=-1):
        """Return the content parts of `part_type` in the request at `request_index`."""
        (message,) = self.requests[request_index].json["messages"]
        return [part[part_type] for part in message["content"] if part["type"] == part_type]

    def get_jpegs(self, request_index=-1):
        """Return the JPEG bytes in the request at `request_index`."""
        urls = [part["url"] for part in self.get_content_parts("image_url", request_index)]
        return [base64.b64decode(url.removeprefix("data:image/jpeg;base64,")) for url in urls]

    def get_images(self, request_index=-1):
        """Return the decoded images in the request at `request_index`."""
        return [Image.open(io.BytesIO(jpeg)) for jpeg in self.get_jpegs(request_index)]
