package lab

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// EC2 is moto's EC2 API on loopback. Its instances are only records.
type EC2 struct {
	URL string
	// Env lets Ansible's amazon.aws plugins reach it, and nothing else.
	Env []string
}

// NewEC2 starts a server with no instances.
func NewEC2(t testing.TB) *EC2 {
	port := freePorts(t, 1)[0]
	program := Program(t, "moto/bin/moto_server")
	cmd := exec.Command(program, "-H", "127.0.0.1", "-p", strconv.Itoa(port))
	cmd.Env = append(Env(t.TempDir()), "MOTO_EC2_LOAD_DEFAULT_AMIS=false")
	e := &EC2{URL: "http://" + loopback(port)}
	startBackendServer(t, cmd, syscall.SIGKILL, func() bool { return succeeds(e.request(t, url.Values{"Action": {"DescribeInstances"}})) })

	// The plugins need boto3, which is pure Python and comes with moto.
	libraries := t.TempDir()
	for _, name := range []string{"boto3", "botocore", "s3transfer", "jmespath", "dateutil", "six.py", "urllib3"} {
		found, _ := filepath.Glob(filepath.Join(filepath.Dir(program), "..", "lib", "python3*", "site-packages", name))
		if len(found) > 0 {
			Must(t, os.Symlink(found[0], filepath.Join(libraries, name)))
		}
	}
	e.Env = []string{"PYTHONPATH=" + libraries, "AWS_ENDPOINT_URL=" + e.URL, "AWS_ACCESS_KEY_ID=" + s3AccessKey, "AWS_SECRET_ACCESS_KEY=" + s3SecretKey}
	return e
}

func (e *EC2) request(t testing.TB, form url.Values) *http.Request {
	form.Set("Version", "2016-11-15")
	return awsRequest(t, "ec2", http.MethodPost, e.URL+"/", form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
}

// RunInstance makes an instance in us-east-1, and gives the attributes that an
// aws_instance would have.
func (e *EC2) RunInstance(t testing.TB, instanceType string, tags map[string]string) map[string]any {
	form := url.Values{
		"Action": {"RunInstances"}, "ImageId": {"ami-12345678"}, "MinCount": {"1"}, "MaxCount": {"1"},
		"InstanceType": {instanceType}, "TagSpecification.1.ResourceType": {"instance"},
	}
	n := 0
	for key, value := range tags {
		n++
		form.Set(fmt.Sprintf("TagSpecification.1.Tag.%d.Key", n), key)
		form.Set(fmt.Sprintf("TagSpecification.1.Tag.%d.Value", n), value)
	}
	response, err := http.DefaultClient.Do(e.request(t, form))
	Must(t, err)
	defer response.Body.Close()
	var made struct {
		ID         string `xml:"instancesSet>item>instanceId"`
		PrivateIP  string `xml:"instancesSet>item>privateIpAddress"`
		PublicIP   string `xml:"instancesSet>item>ipAddress"`
		PrivateDNS string `xml:"instancesSet>item>privateDnsName"`
		PublicDNS  string `xml:"instancesSet>item>dnsName"`
		Subnet     string `xml:"instancesSet>item>subnetId"`
		Zone       string `xml:"instancesSet>item>placement>availabilityZone"`
	}
	Must(t, xml.NewDecoder(response.Body).Decode(&made))
	if made.ID == "" {
		t.Fatalf("moto made no instance: %s", response.Status)
	}
	return map[string]any{
		"id": made.ID, "ami": "ami-12345678", "instance_type": instanceType, "instance_state": "running", "tags": tags,
		"private_ip": made.PrivateIP, "public_ip": made.PublicIP, "private_dns": made.PrivateDNS, "public_dns": made.PublicDNS,
		"subnet_id": made.Subnet, "availability_zone": made.Zone,
	}
}
