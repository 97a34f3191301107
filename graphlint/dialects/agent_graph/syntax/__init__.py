"""The languages embedded in a graph: JavaScript values, parameter references and TypeScript."""
