PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench

demo: .venv/product
	$(BIN)/tracedoctor check fixtures/founding || test $$? -eq 1
	$(BIN)/tracedoctor report fixtures/founding -o out/report.html

test: .venv/tools
	$(BIN)/python -m pytest -q

# mypy cannot follow the mapping of folders to one package, so it checks an installed copy.
lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build
	$(BIN)/pip install --quiet --no-deps --target build/typed .
	MYPYPATH=build/typed $(BIN)/mypy -p tracedoctor

docs: .venv/product
	$(BIN)/python -m docs.generate

# An installed package has its bytecode, and so must this one before it is timed.
bench: .venv/tools
	$(BIN)/python -m compileall -q analyzer parsers
	$(BIN)/python -m benchmarks.speed --keep out/inputs $(OPTIONS)
	$(BIN)/python -m benchmarks.page out/inputs
	$(BIN)/python -m benchmarks.detection
	$(BIN)/python -m benchmarks.gate

.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/tools: .venv/product
	$(BIN)/pip install --quiet --editable '.[test,lint]'
	touch $@
