package main

import (
	"os"
	"os/user"
	"strconv"
	"testing"
)

func TestOnlyAUsersHomeCountsAsTheServicesDirectory(t *testing.T) {
	home := t.TempDir()
	lookup := func(uid string) (*user.User, error) { return &user.User{Uid: uid, HomeDir: home}, nil }
	if owner := homeOwner(home+"/.", lookup); owner == nil || owner.Uid != strconv.Itoa(os.Geteuid()) {
		t.Errorf("the home's resident is %v", owner)
	}
	for _, dir := range []string{t.TempDir(), home + "/missing"} {
		if owner := homeOwner(dir, lookup); owner != nil {
			t.Errorf("%s has the resident %v", dir, owner)
		}
	}
}
