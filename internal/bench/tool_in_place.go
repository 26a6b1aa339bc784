package main

// inPlaceTool is the least that Postgres must do to rewrite a table without making its readers wait. In one
// transaction, it deletes every row and pipes binary COPY into the table. It compares nothing, and keeps nothing for undo.
func inPlaceTool() *tool {
	floor := floorTool()
	return &tool{
		name: "in-place", role: rolePeer, program: psql(),
		can: func(c benchCase) bool {
			return c.copiesAll() && c.action == refresh && c.engine == postgres
		},
		command: func(j *job) ([]string, error) {
			if !j.loaded {
				return floor.command(j)
			}
			read := shellLine(j.tool.program, "-Xq", "-d", j.urls[0], "-c", "copy items to stdout (format binary)")
			write := shellLine(j.tool.program, "-Xq1", "-v", "ON_ERROR_STOP=1", "-d", j.warehouse.URL,
				"-c", "delete from items", "-c", "copy items from stdin (format binary)")
			return shellScript(read + " | " + write), nil
		},
	}
}
