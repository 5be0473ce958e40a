"""The addresses that several subjects, and the pages, build on."""

PREFIX = "/api/v1"
VERSION = "/bases/{name}/versions/{version}"
