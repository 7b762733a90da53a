"""A loopback server for WSGI applications, such as fakes of external services."""

import threading
from contextlib import contextmanager

from werkzeug.serving import WSGIRequestHandler, make_server


class QuietHandler(WSGIRequestHandler):
    """A request handler that logs nothing."""

    def log(self, *args):
        pass


@contextmanager
def serve_wsgi_app(app):
    """Serve `app` on a free port, and yield its base URL without a trailing slash."""
    server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=QuietHandler)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
        thread.join()
