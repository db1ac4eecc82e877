package reconcile_test

import (
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/gate"
	"github.com/muster/muster/test/lab"
)

func (w *world) plannedReason() string {
	w.t.Helper()
	preview, err := w.muster().Plan(w.t.Context())
	if err != nil || len(preview.Steps) == 0 {
		w.t.Fatalf("plan gave %+v, %v", preview, err)
	}
	return preview.Steps[0].Reason
}

func TestOnlyRealEditsDeploy(t *testing.T) {
	sync := step("sync", "update", "", `upload = "site"`, `watch = ["conf/*"]`, `ignore = ["*.retry"]`)
	inWorld(t, 1, []string{sync}, func(w *world) {
		w.write("site/site.yml", "1")
		w.write(".musterignore", "notes/\n")
		w.serve()
		for _, name := range []string{"site/.site.yml.swp", "site/site.yml~", "site/site.retry", "site/notes/todo", "conf/a.conf~"} {
			w.write(name, "junk")
			w.pass(10 * time.Second)
			w.expectRan()
		}
		w.stop()

		w.write("site/site.yml", "2")
		w.write("conf/a.conf", "")
		lab.Contains(w.t, w.plannedReason(), "edited: site/site.yml; new files: conf/a.conf")
		w.apply(gate.Nothing)
		w.expectRan("sync controller")
	})
}

func TestPlanSaysWhenACreateStepWouldRunAgain(t *testing.T) {
	blocks := []string{step("install", "create", "", `upload = "site"`), step("web", "create", "", `upload = "site"`)}
	inWorld(t, 1, blocks, func(w *world) {
		w.write("site/web.sh", "false")
		w.fail("web", true)
		w.apply(gate.Fail)
		w.write("site/web.sh", "true")
		lab.Contains(w.t, w.plannedReason(), "it has passed", "runs again", "edited: site/web.sh")
		lab.Contains(w.t, w.planWarnings(), `the create step "install" has passed, and would run again`)
	})
}

func TestAGitIgnoredFileInAnUploadGetsAWarning(t *testing.T) {
	inWorld(t, 1, []string{step("sync", "update", "", `upload = "site"`)}, func(w *world) {
		w.write(".gitignore", ".vault_pass\n")
		w.write("site/.vault_pass", "secret")
		lab.Contains(w.t, w.planWarnings(), "git ignores: .vault_pass")
		lab.Contains(w.t, strings.Join(w.pipeline.Warnings(), "\n"), "git ignores: .vault_pass")
		w.write("site/.musterignore", ".vault_pass\n")
		if warnings := w.planWarnings(); warnings != "" {
			w.t.Errorf("a file that stays here gets the warning %q", warnings)
		}
	})
}
