package journal

import (
	"maps"

	"github.com/muster/muster/internal/filetree"
)

// Listings has a keyed hash of each file, by step. It serves only to name the files
// that have changed; the steps' digests decide what runs.
type Listings map[string]filetree.Listing

// Moment says which Listings are meant. It is their file's name.
type Moment string

const (
	// WhenApplied is when the last change passed.
	WhenApplied Moment = "files.json"
	// WhenAttempted is when the last run of a change began.
	WhenAttempted Moment = "files-attempted.json"
)

type listingsDocument struct {
	Header
	Steps Listings `json:"steps"`
}

// Listings gives none if the journal has none, or cannot read them.
func (j *Journal) Listings(moment Moment) Listings {
	var doc listingsDocument
	if _, err := read(j.path(string(moment)), &doc); err != nil {
		return nil
	}
	return doc.Steps
}

// SaveListings writes nothing if they are as they were.
func (j *Journal) SaveListings(moment Moment, listings Listings) error {
	if maps.EqualFunc(j.Listings(moment), listings, maps.Equal) {
		return nil
	}
	return write(j.path(string(moment)), &listingsDocument{Steps: listings})
}
