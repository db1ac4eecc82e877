package desired

// InWorkingDirectory reports whether the current directory is one that Terraform or
// Terragrunt has run in, and so gives the state when nothing else names one.
func InWorkingDirectory() bool { return isWorkingDirectory(nil) }
