"""Write annotations whose training videos have tags and no segments. The test videos keep theirs, for scoring."""

import argparse

from pseudoformer_mm.formats.files import check_output, read_json, write_json


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('annotations', help='the annotations.json of a converter in this folder')
    parser.add_argument('out', help='the file to write')
    parser.add_argument(
        '--hold-out',
        action='store_true',
        help='for choosing settings: drop the test split, and test on the last quarter of the training videos',
    )
    args = parser.parse_args()
    check_output(args.out, [args.annotations])
    database = read_json(args.annotations)['database']
    if args.hold_out:
        database = {name: video for name, video in sorted(database.items()) if video['subset'] == 'train'}
        for video in list(database.values())[3 * len(database) // 4 :]:
            video['subset'] = 'test'
    for video in database.values():
        if video['subset'] == 'train':
            video['annotations'] = [dict(label=tag) for tag in sorted({a['label'] for a in video['annotations']})]
    write_json(args.out, dict(database=database))


if __name__ == '__main__':
    main()
