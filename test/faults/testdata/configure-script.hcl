step "configure" {
  type    = "bash"
  hosts   = "muster_added:muster_updated:&nodes"
  content = file("note.sh")
  options {
    attempts      = 3
    attempt_pause = "20ms"
    environment_variables = {
      NOTES      = nonsensitive(env("NOTES"))
      STEP       = "configure"
      SUBJECTS   = "${host.incarnation}@${lookup(host.tags, "Revision", "0")}"
      FAILS_ONCE = "yes"
    }
  }
}
