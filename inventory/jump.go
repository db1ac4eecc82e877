package inventory

import (
	"strconv"
	"strings"
)

// Jump is the machine through which a host is reached.
type Jump struct {
	// Name is its inventory name, when it is listed.
	Name    string
	Address string
	// User and Port are empty and zero when ssh is to choose.
	User string
	Port int
}

// String is the value of ssh's ProxyJump option: [USER@]ADDRESS[:PORT]. It is
// one harmless shell word once Validate has passed.
func (j *Jump) String() string {
	text := j.Address
	if strings.Contains(text, ":") {
		text = "[" + text + "]"
	}
	if j.User != "" {
		text = j.User + "@" + text
	}
	if j.Port != 0 {
		text += ":" + strconv.Itoa(j.Port)
	}
	return text
}
