package api

import (
	"cmp"
	"mime"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/muster/muster/agent"
)

func wantsDownload(r *http.Request) (bool, error) {
	download, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("download"), "0"))
	if err != nil {
		return false, refusalf(http.StatusBadRequest, "download is 1 or 0")
	}
	return download, nil
}

var unfitForFileName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^\pL\pN._-]+`) })

// attach has the browser save the answer, under a name such as cluster-pro-applied.ini.
func attach(w http.ResponseWriter, reconciler *agent.Reconciler, extension string, words ...string) {
	name := strings.Join(append([]string{reconciler.Name(), reconciler.Workspace()}, words...), "-")
	name = unfitForFileName().ReplaceAllString(name, "_") + "." + extension
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}
