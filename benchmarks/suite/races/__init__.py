"""Work that several tools do in turn: whole commands, single calls, first runs and single operations."""
