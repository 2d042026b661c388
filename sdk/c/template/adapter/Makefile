WORLD := adapter-plugin
include mortise/src/plugin.mk
