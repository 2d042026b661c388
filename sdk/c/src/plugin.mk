# Builds app.c as a component of the world that WORLD names.

OUTPUT ?= plugin.wasm
CFLAGS ?= -O1 -Wall -Wextra
SOURCES := app.c mortise/src/json.c
HEADERS := build/plugin.h mortise/src/json.h
INCLUDES := -Ibuild -Imortise/src

ifdef WASI_SDK_PATH
WASM_CC := $(WASI_SDK_PATH)/bin/clang --target=wasm32-wasip2
else
# A system's own clang knows only WASI 0.1, which the linker that comes with Rust adapts.
RUST_TOOLS := $(dir $(shell rustc --print target-libdir))bin
export PATH := $(PATH):$(RUST_TOOLS)
WASM_CC := clang --target=wasm32-wasi -fuse-ld="$(RUST_TOOLS)/wasm-component-ld"
endif

$(OUTPUT): $(SOURCES) $(HEADERS)
	$(WASM_CC) -mexec-model=reactor $(CFLAGS) $(INCLUDES) $(SOURCES) build/plugin.c build/plugin_component_type.o -o $@

build/plugin.h: $(wildcard mortise/wit/*.wit) Makefile
	wit-bindgen c mortise/wit --world $(WORLD) --rename-world plugin --out-dir build

# Runs natively. test.c stands in for whichever imports app.c uses.
.PHONY: test
test: test.c $(SOURCES) $(HEADERS)
	$(CC) $(CFLAGS) $(INCLUDES) test.c $(SOURCES) -o build/test
	build/test
