PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
export HF_HUB_DISABLE_TELEMETRY := 1
export HF_UPDATE_DOWNLOAD_COUNTS := 0

.PHONY: demo docs test test-slow test-gpu test-install lint bench census coverage-study sandbox browser

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each set of extras, made again when the requirements change.
$(VENV)/with-demo: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[hf,web]"
	touch $@

$(VENV)/with-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[hf,web,scan,cluster,math,lm-eval,$*]"
	touch $@

# Where a program cannot be installed, the tests that need it skip; with CI set, they fail.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo -n)
install = command -v $(1) >/dev/null \
	|| { $(SUDO) apt-get update -qq && $(SUDO) apt-get install -qq -y --no-install-recommends $(2); } \
	|| echo "$(2) could not be installed"

sandbox:
	@$(call install,bwrap,bubblewrap)

browser:
	@$(call install,chromium,chromium)

demo: $(VENV)/with-demo
	$(BIN)/howsure run examples/reviews.toml --model baseline:majority \
		--model smollm2=hf:HuggingFaceTB/SmolLM2-135M-Instruct \
		--model distilbert=hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english
	$(BIN)/howsure run examples/support.toml --model hf:HuggingFaceTB/SmolLM2-360M-Instruct \
		--prompt old --prompt new --by check --report runs/support.html
	@echo; echo "To see what the models wrote, run $(BIN)/howsure view runs"

docs: $(VENV)/with-dev
	$(BIN)/python -m docs.make_api

test: $(VENV)/with-dev sandbox browser
	$(BIN)/python -m compileall -q src  # or, where no bytecode is kept, each command compiles it
	$(BIN)/pytest -q -n 2 --dist worksteal

test-slow: $(VENV)/with-dev
	$(BIN)/pytest -q -m slow

DEVICE ?= cuda
GPU_TESTS := $(addprefix tests/models/hf/test_,architectures.py batching.py divergence.py gpu.py)

test-gpu: $(VENV)/with-dev
	HF_HUB_OFFLINE=1 HOWSURE_TEST_DEVICE=$(DEVICE) $(BIN)/pytest -q -m "not slow" $(GPU_TESTS)
	HF_HUB_OFFLINE=1 $(BIN)/python -m bench.gpu $(DEVICE)

test-install: $(VENV)/with-dev
	$(BIN)/pytest -q -m install

lint: $(VENV)/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/with-bench sandbox
	$(BIN)/python -m compileall -q src  # as pip has done for the peers
	$(BIN)/python -m bench $(ONLY)

census: $(VENV)/with-dev
	$(BIN)/python -m bench.census

coverage-study: $(VENV)/with-dev
	$(BIN)/python -m simulations
