package desired

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/muster/muster/inventory/source"
)

// Cached gives the document that produce makes from this Reader, or a recent
// one if the operator asked for a cache: `cache` in a source, or MUSTER_CACHE.
// variant is whatever else the document depends on, such as flags.
//
// An older document stands in while the state is locked. It
// stands in for any other failure of produce only with `cache_on_error`.
//
// Deprecated: This is for muster's own use. It is the cache of `muster --list`.
func (r *Reader) Cached(variant string, produce func() ([]byte, error)) ([]byte, error) {
	lifetime, onError, err := r.cacheSettings()
	if err != nil {
		return nil, err
	}
	if lifetime == 0 && !onError {
		return produce()
	}
	path, err := r.cachePath(variant)
	if err != nil {
		return nil, err
	}
	kept, age, found := readCache(path)
	if found && age >= 0 && age < lifetime && r.isRemote() {
		return kept, nil
	}

	document, err := produce()
	if err != nil {
		wait, waiting := errors.AsType[*WaitError](err)
		if found && (onError || waiting && wait.Locked) {
			return kept, nil
		}
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("write the cache: %w", err)
	}
	if err := renameio.WriteFile(path, document, 0o600, renameio.WithStaticPermissions(0o600), renameio.IgnoreUmask()); err != nil {
		return nil, fmt.Errorf("write the cache: %w", err)
	}
	return document, nil
}

// cacheSettings gives the shortest lifetime that a source asks for.
func (r *Reader) cacheSettings() (lifetime time.Duration, onError bool, err error) {
	for _, f := range r.feeds {
		if f.source.Traits().Once {
			return 0, false, nil
		}
		if f.spec.Cache > 0 {
			lifetime = min(f.spec.Cache, cmp.Or(lifetime, f.spec.Cache))
		}
		onError = onError || f.spec.CacheOnError
	}
	if text := getenv(r.options.Env, "MUSTER_CACHE"); text != "" {
		lifetime, err = time.ParseDuration(text)
		if err != nil || lifetime < 0 {
			return 0, false, &source.SpecError{Problem: fmt.Sprintf("MUSTER_CACHE is %q; it must be a duration such as 5m, or 0 for no cache", text)}
		}
		onError = onError && lifetime > 0
	}
	return lifetime, onError, nil
}

// isRemote is false when reading the state costs no more than reading the cache.
func (r *Reader) isRemote() bool {
	for _, f := range r.feeds {
		if f.source.Traits().File == "" || f.roster != nil {
			return true
		}
	}
	return false
}

func (r *Reader) cachePath(variant string) (string, error) {
	dir := r.options.CacheDir
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("find a folder for the cache: %w", err)
		}
		dir = filepath.Join(base, "muster")
	}
	key := sha256.New()
	fmt.Fprintf(key, "%q %q %q %q", r.pipeline.Path, r.pipeline.Digest, r.workspace, variant)
	for _, f := range r.feeds {
		start, _ := filepath.Abs(f.spec.Dir)
		fmt.Fprintf(key, " %q %q %q %q", start, f.spec.From, f.spec.Command, f.source.Traits().Location)
	}
	return filepath.Join(dir, fmt.Sprintf("list-%x.json", key.Sum(nil)[:16])), nil
}

func readCache(path string) (document []byte, age time.Duration, found bool) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, false
	}
	document, err = os.ReadFile(path)
	return document, time.Since(info.ModTime()), err == nil && len(document) > 0
}
