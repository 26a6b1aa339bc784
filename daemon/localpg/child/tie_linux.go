package child

import "syscall"

// tie makes Linux send SIGQUIT to the child when its parent dies. That is an immediate shutdown for Postgres, and ends
// other servers too.
func tie(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGQUIT }
