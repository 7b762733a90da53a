"""Validates requests, and a fake server's responses, against an OpenAPI 3.1 specification."""

import functools
import re

import yaml
from jsonschema import Draft202012Validator

# Prolific's command-line client paginates groups with these, although the specification omits them.
UNDOCUMENTED_PARAMETERS = {"/api/v1/participant-groups/": {"limit", "offset"}}


@functools.cache
def load_specification(path):
    """Load the OpenAPI YAML file at `path`."""
    return Specification(yaml.load(path.read_text(), yaml.CSafeLoader))


class Specification:
    """A parsed OpenAPI `document`."""

    def __init__(self, document):
        self._components = document["components"]
        # A literal path, such as bonus-payments/, takes precedence over a template with {id}.
        paths = sorted(document["paths"].items(), key=lambda pair: pair[0].count("{"))
        self._paths = [(re.compile(re.sub(r"{\w+}", "[^/]+", path)), item) for path, item in paths]

    def validate_request(self, method, path, query, body):
        """Return the error messages for a `method` request to `path` with `query` and `body`."""
        if (operation := self._find_operation(method, path)) is None:
            return [f"{method} {path} is not in the specification"]
        error_messages = self._validate_query(operation, path, query)
        if definition := operation.get("requestBody"):
            schema = definition["content"]["application/json"]["schema"]
            error_messages += self._validate_schema(schema, body) or self._find_unknown_keys(
                schema, body
            )
        elif body is not None:
            error_messages.append("unexpected request body")
        return [f"{method} {path}: {message}" for message in error_messages]

    def validate_response(self, method, path, status, body):
        """Return the error messages for a response to `method` `path` with `status` and `body`."""
        definition = self._find_operation(method, path)["responses"].get(str(status))
        if definition is None:
            return [f"{method} {path} has no response with status {status}"]
        schema = definition["content"]["application/json"]["schema"]
        return [
            f"The response to {method} {path}: {message}"
            for message in self._validate_schema(schema, body)
        ]

    def _find_operation(self, method, path):
        item = next((item for pattern, item in self._paths if pattern.fullmatch(path)), {})
        return item.get(method.lower())

    def _validate_query(self, operation, path, query):
        error_messages, valid_names = [], set()
        valid_names.update(
            *(names for start, names in UNDOCUMENTED_PARAMETERS.items() if path.startswith(start))
        )
        for parameter in operation["parameters"]:
            if parameter["in"] != "query":
                continue
            name, schema = parameter["name"], self._resolve_reference(parameter["schema"])
            if "oneOf" in schema:  # An object whose keys are separate query parameters.
                valid_names.update(
                    *(self._resolve_reference(element)["properties"] for element in schema["oneOf"])
                )
                error_messages += self._validate_schema(schema, query)
            elif name in query:
                valid_names.add(name)
                is_integer = schema.get("type") == "integer" and query[name].isdigit()
                error_messages += self._validate_schema(
                    schema, int(query[name]) if is_integer else query[name]
                )
            elif parameter["required"]:
                error_messages.append(f"{name} is required")
        return error_messages + [f"unknown parameter {name}" for name in query.keys() - valid_names]

    def _find_unknown_keys(self, schema, value):
        schema = self._resolve_reference(schema)
        if isinstance(value, list):
            return [
                message
                for element in value
                for message in self._find_unknown_keys(schema.get("items", {}), element)
            ]
        if not (isinstance(value, dict) and (valid_names := schema.get("properties"))):
            return []
        error_messages = [f"unknown field {key}" for key in value.keys() - valid_names.keys()]
        for key in value.keys() & valid_names.keys():
            error_messages += self._find_unknown_keys(valid_names[key], value[key])
        return error_messages

    def _validate_schema(self, schema, value):
        validator = Draft202012Validator(schema | {"components": self._components})
        return [error.message for error in validator.iter_errors(value)]

    def _resolve_reference(self, schema):
        name = schema.get("$ref", "").rpartition("/")[2]
        return self._components["schemas"][name] if name else schema
