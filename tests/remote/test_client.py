import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from heyaira.continuity.errors import HeyAiraError
from heyaira.remote.client import Client, client_from_environment, origin_of
from tests.support import refused


@pytest.fixture
def other_service():
    """A server that is not HeyAira. It gives its `answer`, and notes the paths it was asked."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            service.asked.append(self.path)
            status, body = service.answer
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as service:
        service.asked = []
        threading.Thread(target=service.serve_forever, args=[0.01]).start()
        yield service
        service.shutdown()


@pytest.mark.parametrize(
    "answer",
    [(200, b"<html>"), (302, b""), (502, b'{"error": "Bad", "message": "gateway", "code": 502}')],
)
def test_another_service_gets_one_request_and_the_user_a_plain_error(other_service, answer):
    other_service.answer = answer
    error = refused(Client(f"http://127.0.0.1:{other_service.server_port}", "hya_x"), "task_list")
    assert (error.code, f"HTTP {answer[0]}" in error.message) == ("unavailable", True)
    assert other_service.asked == ["/mcp"]


def test_a_url_is_reduced_to_its_origin_without_a_login():
    assert origin_of(" https://a:b@MCP.example.org:8443/mcp/\n") == "https://mcp.example.org:8443"
    for url in ("mcp.example.org", "file:///etc/hosts", "http://a:port/", "http://["):
        with pytest.raises(HeyAiraError, match="must look like"):
            origin_of(url)


def test_the_two_variables_count_only_together(monkeypatch):
    monkeypatch.setenv("HEYAIRA_TOKEN", "hya_x\n")
    assert client_from_environment() is None
    monkeypatch.setenv("HEYAIRA_URL", "https://mcp.example.org")
    client = client_from_environment()
    assert (client.url, client.token) == ("https://mcp.example.org/mcp", "hya_x")
