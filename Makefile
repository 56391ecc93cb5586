PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEMO ?= runs/demo
FAST := $(addprefix tests/,io text corpus model tagging scoring api/test_data.py test_release.py)

.PHONY: install demo docs vectors test test-fast test-small lint

install: $(VENV)/.installed

$(VENV)/.installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/python -m tfmtmd.train --flagfile=configs/demo.flags --model_dir=$(DEMO)/model \
		--data_dir=$(DEMO)/data --overwrite
	$(BIN)/python -m tfmtmd.evaluate --model_dir=$(DEMO)/model
	$(BIN)/python -m tfmtmd.export --model_dir=$(DEMO)/model --export_dir=$(DEMO)/export
	echo '鲁迅昨天在上海参观了北京大学。' | $(BIN)/python -m tfmtmd.tag --model_dir=$(DEMO)/model
	$(BIN)/python -m tfmtmd.train --flagfile=docs/example/tutorial.flags --model_dir=$(DEMO)/english \
		--overwrite
	echo 'Edith Varley left Kestrel Bank and moved to Geneva.' | \
		$(BIN)/python -m tfmtmd.tag --model_dir=$(DEMO)/english

# The pages of docs/reference/ that come from help texts and docstrings.
docs: install
	$(BIN)/python tools/write_reference.py

# The files that configs/best.flags, configs/best/ and configs/paper/ read.
vectors: install
	$(if $(and $(POSTS),$(MANUAL_DIR)),,$(error Give POSTS=FILE of raw text, and MANUAL_DIR=DIR of corpora))
	$(BIN)/python -m tfmtmd.embed --flagfile=configs/vectors/chars.flags --corpus="$(POSTS)" --manual_dir="$(MANUAL_DIR)"
	$(BIN)/python -m tfmtmd.embed --flagfile=configs/vectors/bigrams.flags --corpus="$(POSTS)" --manual_dir="$(MANUAL_DIR)"
	ln -sfn "$$(realpath "$(POSTS)")" vectors/posts

test: install
	$(BIN)/python -m pytest --numprocesses=2 --dist=loadfile

test-fast: install
	$(BIN)/python -m pytest --numprocesses=2 --dist=loadfile --no-tensorflow $(FAST)

# The small install, in an environment of its own.
test-small: install
	$(PYTHON) -m venv --clear $(VENV)-small
	$(VENV)-small/bin/python -m pip install --quiet -r export/requirements-tagger.txt
	$(VENV)-small/bin/python -m pip install --quiet --no-deps .
	$(BIN)/python -m pytest tests/test_small_install.py --no-tensorflow --small-install=$(VENV)-small

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	mkdir -p .mypy_cache/named && ln -sfn ../../datasets .mypy_cache/named/tfmtmd_datasets
	$(BIN)/mypy .mypy_cache/named/tfmtmd_datasets
	$(BIN)/lint-imports --no-logo
