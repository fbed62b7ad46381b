"""Prints the OpenAPI schema from which `make lint` generates the pages' types."""

import json
import re

from app.web.application import with_routes

if __name__ == "__main__":
    schema = with_routes().openapi()
    named = schema["components"]["schemas"]
    asked = [each.get("requestBody") for methods in schema["paths"].values() for each in methods.values()]
    for part in asked:
        asked += [named[name] for name in re.findall(r'"#/components/schemas/([^"]+)', json.dumps(part))]
    # Pydantic calls a field with a default optional, but a reply always holds it.
    for each in named.values():
        if each not in asked:
            each["required"] = list(each.get("properties", ()))
    print(json.dumps(schema))
