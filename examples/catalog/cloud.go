package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/instancetype/azure"
	"github.com/kubematch/kubematch/instancetype/ec2"
)

// regionName keeps a region from being read as a flag, or as part of a filter.
var regionName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

// reply is the output of a command. Errors about it use its name.
type reply struct {
	*bytes.Reader
	command string
}

func (r reply) Name() string { return r.command }

// ask runs one of the user's own programs. Its errors name the command and quote what it said.
func (s streams) ask(command string, flags ...string) ([]byte, error) {
	cli.Say(s.err, "catalog", "running "+command)
	words := append(strings.Fields(command), flags...)
	output, err := exec.Command(words[0], append(words[1:], "--output", "json")...).Output()
	var failure *exec.ExitError
	switch {
	case errors.As(err, &failure):
		return nil, fmt.Errorf("%s failed: %s", command, cmp.Or(strings.Join(strings.Fields(string(failure.Stderr)), " "), failure.Error()))
	case err != nil:
		return nil, fmt.Errorf("cannot run %s: %w", words[0], err)
	case len(bytes.TrimSpace(output)) == 0:
		return nil, fmt.Errorf("%s printed nothing", command)
	}
	return output, nil
}

// awsCall is one command of the AWS CLI, which fetches all its pages.
type awsCall struct {
	command string
	flags   []string
	// lost is what the catalog lacks if the command fails. If it is empty, there is no catalog.
	// ifEmpty is the warning for a reply that lists nothing, if that is odd.
	lost, ifEmpty string
}

func awsCalls(region string) []awsCall {
	// The price list is served from one region of each partition.
	prices := []string{"--region", "us-east-1", "--service-code", "AmazonEC2", "--filters"}
	if strings.HasPrefix(region, "cn-") {
		prices[1] = "cn-northwest-1"
	}
	for _, match := range []string{"regionCode,Value=" + region, "operatingSystem,Value=Linux", "preInstalledSw,Value=NA", "capacitystatus,Value=Used"} {
		prices = append(prices, "Type=TERM_MATCH,Field="+match)
	}
	here := func(flags ...string) []string { return append([]string{"--region", region}, flags...) }
	return []awsCall{
		{"aws ec2 describe-instance-types", here(), "", ""},
		{"aws ec2 describe-instance-type-offerings", here("--location-type", "availability-zone"), "", "zones are guessed from spot prices"},
		{"aws ec2 describe-availability-zones", here(), "zone IDs", "the catalog has no zone IDs"},
		{"aws ec2 describe-capacity-reservations", here(), "reservations", ""},
		{"aws ec2 describe-spot-price-history", here("--product-descriptions", "Linux/UNIX", "--start-time", time.Now().UTC().Format(time.RFC3339)), "spot prices", "the catalog has no spot prices"},
		{"aws pricing get-products", prices, "on-demand prices", "the catalog has no on-demand prices"},
	}
}

func fromAWS(flags *flag.FlagSet, s streams) func([]string) error {
	o := ec2Flags(flags)
	profile := flags.String("profile", "", "the `name` of a profile of the AWS CLI")
	return func([]string) error {
		o.Region = cmp.Or(o.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
		if !regionName.MatchString(o.Region) {
			return errors.New("name a region, as in -region eu-west-1")
		}
		var replies []io.Reader
		for _, call := range awsCalls(o.Region) {
			if *profile != "" {
				call.flags = append(call.flags, "--profile="+*profile)
			}
			output, err := s.ask(call.command, call.flags...)
			switch {
			case err == nil && call.ifEmpty != "" && listsNothing(output):
				s.warn("%s, as %s listed nothing", call.ifEmpty, call.command)
			case err == nil:
				replies = append(replies, reply{bytes.NewReader(output), call.command})
			case call.lost == "":
				return err
			default:
				s.warn("the catalog has no %s, as %v", call.lost, err)
			}
		}
		return s.write(ec2.Read(*o, replies...))
	}
}

var emptyList = regexp.MustCompile(`^\s*\{[^\[]*\[\s*\][^\[]*\}\s*$`)

// listsNothing reports whether the one list of a reply is empty.
func listsNothing(output []byte) bool { return len(output) < 1024 && emptyList.Match(output) }

func fromAZ(flags *flag.FlagSet, s streams) func([]string) error {
	o := azureFlags(flags)
	return func([]string) error {
		const command = "az vm list-skus"
		o.Region = strings.ToLower(o.Region)
		if !regionName.MatchString(o.Region) {
			return errors.New("name a region, as in -region westeurope")
		}
		sizes, err := s.ask(command, "--location", o.Region, "--resource-type", "virtualMachines")
		if err != nil {
			return err
		}
		prices, err := s.azurePrices(o.Region)
		if err != nil {
			s.warn("the catalog has no prices, as %v", err)
		}
		return s.write(azure.Read(*o, append(prices, reply{bytes.NewReader(sizes), command})...))
	}
}

// azurePrices returns every page of a region's retail prices, or none.
func (s streams) azurePrices(region string) (pages []io.Reader, err error) {
	const command, maxPages = "az rest", 200
	filter := "$filter=serviceName eq 'Virtual Machines' and priceType eq 'Consumption' and armRegionName eq '" + region + "'"
	for seen := 0; len(pages) < maxPages; {
		output, err := s.ask(command, "--url", "https://prices.azure.com/api/retail/prices", "--skip-authorization-header", "--url-parameters", filter, "$skip="+strconv.Itoa(seen))
		if err != nil {
			return nil, err
		}
		var page struct {
			Items        []json.RawMessage
			NextPageLink string
		}
		if err := json.Unmarshal(output, &page); err != nil {
			return nil, fmt.Errorf("%s gave no page of prices: %w", command, err)
		}
		pages, seen = append(pages, reply{bytes.NewReader(output), command}), seen+len(page.Items)
		switch {
		case seen == 0:
			return nil, fmt.Errorf("%s listed nothing", command)
		// The service has been known to leave the link out, so a page of 100 or 1,000 items may not be the last.
		case len(page.Items) == 0 || page.NextPageLink == "" && len(page.Items)%100 != 0:
			return pages, nil
		}
	}
	return nil, fmt.Errorf("they fill more than %d pages", maxPages)
}
