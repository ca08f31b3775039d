"""Stand-ins on loopback: a schema registry, by Confluent's API reference, and an OAuth token endpoint."""

import json
import re
import ssl
import threading
import time
from base64 import b64encode, urlsafe_b64encode
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from tests.broker.server import USERNAME


class Service(ThreadingHTTPServer):
    """While `failure` is an HTTP status, that is every answer."""

    def __init__(self, credentials=None, certificate_and_key=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.credentials, self.failure, self.requests = credentials, None, []
        self.url = f"http{'s' * bool(certificate_and_key)}://127.0.0.1:{self.server_port}"
        if certificate_and_key:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate_and_key)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        service, (_, _, path, query, _) = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        service.requests.append(path)
        expected = service.credentials and f"Basic {b64encode(service.credentials.encode()).decode()}"
        if service.failure:
            status, reply = service.failure, "a proxy's page"
        elif expected and self.headers["Authorization"] != expected:
            status, reply = 401, {"error_code": 401, "message": "Unauthorized"}
        else:
            status, reply = service.answer(path, parse_qs(query), body)
        text = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


class SchemaRegistry(Service):
    """It checks no compatibility, and keeps Protobuf only as the descriptors that Python clients send."""

    def __init__(self, **options):
        self.schemas, self.subjects = [], defaultdict(list)
        super().__init__(**options)

    def answer(self, path, query, body):
        if path == "/schemas/types":
            return 200, ["JSON", "PROTOBUF", "AVRO"]
        if found := re.fullmatch(r"/schemas/ids/(\d+)", path):
            if 0 < int(found[1]) <= len(self.schemas):
                return 200, self._shown(int(found[1]), query)
            return 404, {"error_code": 40403, "message": "Schema not found"}
        if found := re.fullmatch(r"/subjects/([^/]+)/versions/(\d+)", path):
            return self._version(unquote(found[1]), int(found[2]), query)
        if body and (found := re.fullmatch(r"/subjects/([^/]+)(/versions)?", path)):
            subject, schema = unquote(found[1]), json.loads(body)
            if found[2]:
                return 200, {"id": self.add(subject, schema)}
            return self._version(subject, self.subjects[subject].index(self.add(subject, schema)) + 1, query)
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def add(self, subject, schema):
        schema = {key: value for key, value in schema.items() if value and value != "AVRO"}
        if schema not in self.schemas:
            self.schemas.append(schema)
        if (schema_id := self.schemas.index(schema) + 1) not in self.subjects[subject]:
            self.subjects[subject].append(schema_id)
        return schema_id

    def _version(self, subject, version, query):
        schema_id = self.subjects[subject][version - 1]
        return 200, {"subject": subject, "version": version, "id": schema_id, **self._shown(schema_id, query)}

    def _shown(self, schema_id, query):
        schema = self.schemas[schema_id - 1]
        if schema.get("schemaType") == "PROTOBUF" and query.get("format") != ["serialized"]:
            return schema | {"schema": 'syntax = "proto3";'}  # the real one gives the .proto text
        return schema


def unsigned_token(seconds=3600):
    """What the test broker accepts, and when it expires."""
    claims = {"sub": USERNAME, "iat": time.time(), "exp": time.time() + seconds}
    parts = (urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in ({"alg": "none"}, claims))
    return b".".join(parts).decode() + ".", claims["exp"]


class TokenEndpoint(Service):
    lifetime = 3600

    def answer(self, path, query, body):
        if parse_qs(body.decode()) != {"grant_type": ["client_credentials"], "scope": ["kafka"]}:
            return 400, {"error": "invalid_request"}
        token, _ = unsigned_token(self.lifetime)
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": self.lifetime}
