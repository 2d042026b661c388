WORLD := tool-plugin
include mortise/src/plugin.mk
