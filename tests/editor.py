"""A minimal client that drives the language server over its real standard input and output."""

import json
import subprocess
import sys


class RequestError(Exception):
    pass


class Editor:
    def __init__(self, directory, program=(sys.executable, "-m", "graphlint")):
        command = [*program, "lsp"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=directory)
        self.directory, self.sequence_number, self.shown_messages = directory, 0, []
        self.send_request("initialize", processId=None, rootUri=directory.as_uri(), capabilities={})
        self.send_message("initialized", {})

    def send_message(self, method, params, **fields):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def wait_for_message(self, predicate):
        while True:
            headers = dict(line.decode().split(": ") for line in iter(self.process.stdout.readline, b"\r\n"))
            message = json.loads(self.process.stdout.read(int(headers["Content-Length"])))
            if message.get("method") == "window/showMessage":
                self.shown_messages.append(message["params"]["message"])
            if predicate(message):
                return message

    def send_request(self, method, **params):
        self.sequence_number += 1
        self.send_message(method, params or None, id=self.sequence_number)
        response = self.wait_for_message(lambda message: message.get("id") == self.sequence_number)
        if "error" in response:
            raise RequestError(response["error"]["message"])
        return response["result"]

    def get_identifier(self, name):
        """`name` is a path in the editor's directory, or the URI of a notebook cell."""
        return {"uri": name if str(name).startswith("cell:") else (self.directory / name).as_uri()}

    def query_position(self, method, name, line, character, **params):
        position = {"line": line, "character": character}
        return self.send_request(
            f"textDocument/{method}", textDocument=self.get_identifier(name), position=position, **params
        )

    def wait_for_diagnostics(self, name):
        uri = self.get_identifier(name)["uri"]
        notification = self.wait_for_message(lambda message: message.get("params", {}).get("uri") == uri)
        return notification["params"]["diagnostics"]

    def open_document(self, name, text):
        document = {**self.get_identifier(name), "languageId": "", "version": 0, "text": text}
        self.send_message("textDocument/didOpen", {"textDocument": document})
        return self.wait_for_diagnostics(name)

    def change_document(self, name, text):
        self.send_change(name, text)
        return self.wait_for_diagnostics(name)

    def send_change(self, name, text):
        self.sequence_number += 1
        document = {**self.get_identifier(name), "version": self.sequence_number}
        self.send_message("textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]})

    def close(self):
        self.send_request("shutdown")
        self.send_message("exit", None)
        self.process.communicate(timeout=30)
        return self.process.returncode
