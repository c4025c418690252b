import gzip

import imagecodecs
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid

import lmep
from lmep.errors import NotAnImage, Unreadable
from tests.reading.made import dicom, item, luma, noise, stack

pytestmark = pytest.mark.filterwarnings("error:::lmep")

NATIVE = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
]
LOSSLESS = {
    uid.JPEGLosslessSV1: lambda pixels, bits: imagecodecs.jpeg8_encode(
        pixels, lossless=True, bitspersample=bits, **({"outcolorspace": "RGB"} if pixels.ndim == 3 else {})
    ),
    uid.JPEGLSLossless: lambda pixels, _: imagecodecs.jpegls_encode(pixels),
    uid.JPEG2000Lossless: lambda pixels, bits: imagecodecs.jpeg2k_encode(
        pixels, codecformat="J2K", bitspersample=bits, reversible=True
    ),
}


@pytest.fixture
def written(tmp_path):
    return lambda *pixels, **elements: lmep.read(dicom(tmp_path / "image", *pixels, **elements))


@pytest.mark.parametrize("syntax", NATIVE)
@pytest.mark.parametrize(("dtype", "low", "high"), [("u1", 0, 256), ("i2", -32768, 32768), ("u2", 0, 65536)])
def test_every_frame_in_every_native_syntax(written, syntax, dtype, low, high):
    pixels = noise((3, 7, 5), dtype, low, high)
    found = stack(written(pixels, syntax=syntax))
    assert_array_equal(found, pixels, strict=True)


@pytest.mark.parametrize("syntax", LOSSLESS)
@pytest.mark.parametrize("fragments", [1, 3])
@pytest.mark.parametrize("bits", [12, 16])
def test_signed_data_in_an_unsigned_codestream(written, syntax, fragments, bits):
    pixels = noise((3, 40, 36), np.int16, -2048, 2048)
    streams = [LOSSLESS[syntax](frame.view(np.uint16) & (1 << bits) - 1, bits) for frame in pixels]
    frames = written(pixels, syntax=syntax, streams=streams, fragments=fragments, BitsStored=12)
    assert_array_equal(stack(frames), pixels, strict=True)


@pytest.mark.parametrize("syntax", [*NATIVE, *LOSSLESS])
def test_colour_in_every_lossless_syntax(written, syntax):
    rgb = noise((40, 36, 3))
    frame = written(rgb, syntax=syntax, streams=[LOSSLESS[syntax](rgb, 8)] if syntax in LOSSLESS else None)[0]
    assert_array_equal(frame.colour, rgb)
    assert_array_equal(frame.pixels, luma(rgb).astype(np.uint8), strict=True)


def test_planar_and_ybr_give_the_grey_of_plain_rgb(written):
    rgb = noise((8, 6, 3))
    planar = written(rgb.transpose(2, 0, 1).reshape(rgb.shape), PlanarConfiguration=1)[0]
    assert_array_equal(planar.colour, rgb)
    ybr = pydicom.pixels.convert_color_space(rgb, "RGB", "YBR_FULL")
    assert_allclose(written(ybr, PhotometricInterpretation="YBR_FULL")[0].pixels, luma(rgb), atol=1)


@pytest.mark.parametrize(
    ("held", "photometric"), [("RGB", "RGB"), ("YCbCr", "YBR_FULL_422"), ("YCbCr", "RGB")]
)
def test_lossy_jpeg_is_converted_once(written, held, photometric):
    rgb = np.full((16, 16, 3), [200, 40, 90], np.uint8)
    streams = [imagecodecs.jpeg8_encode(rgb, 95, outcolorspace=held)]
    frames = written(rgb, syntax=uid.JPEGBaseline8Bit, streams=streams, PhotometricInterpretation=photometric)
    assert_allclose(frames[0].colour.astype(int), rgb, atol=2)


def test_rgb_jpeg_from_a_slide_scanner_is_not_taken_for_ybr():
    # Its Adobe segment is too short for libjpeg. The tile is the blank glass of a slide.
    colour = lmep.read(pydicom.data.get_testdata_file("SC_rgb_jpeg.dcm"))[0].colour
    assert_allclose(np.median(colour, axis=(0, 1)), 243, atol=2)


def test_unused_high_bits_are_dropped(written):
    stored = np.uint16([[0xF001, 0x0FFF, 0x1800]])
    assert written(stored, BitsStored=12)[0].pixels.tolist() == [[1, 4095, 2048]]
    assert written(stored.view(np.int16), BitsStored=12)[0].pixels.tolist() == [[1, -1, -2048]]
    assert written(np.uint16([[0xFFF0, 0x10]]), BitsStored=12, HighBit=15)[0].pixels.tolist() == [[4095, 1]]


def test_high_bit_is_followed_only_where_the_values_do(written):
    assert written(np.uint16([[0x20, 0x10]]), BitsStored=12, HighBit=15)[0].pixels.tolist() == [[2, 1]]
    assert written(np.uint16([[4095, 1]]), BitsStored=12, HighBit=15)[0].pixels.tolist() == [[4095, 1]]


def test_one_bit_frames_need_not_start_on_a_byte(written):
    bits = noise((3, 5, 5), high=2)
    packed = pydicom.pixels.pack_bits(bits)
    assert_array_equal(stack(written(bits, BitsAllocated=1, BitsStored=1, PixelData=packed)), bits)


@pytest.mark.parametrize(
    ("slope", "intercept", "expected", "dtype"),
    [
        (1, -1024, [-1024, -24, 3071], "i2"),
        (-2, 5, [5, -1995, -8185], "i2"),
        (10, 0, [0, 10000, 40950], "u2"),
        (100, -1, [-1, 99999, 409499], "i4"),
        (0.5, 1, [1, 501, 2048.5], "f4"),
        (0.5, 1e9, [1e9, 1e9 + 500, 1e9 + 2047.5], "f8"),
        ("", "", [0, 1000, 4095], "u2"),
        (0, 0, [0, 1000, 4095], "u2"),
    ],
)
def test_rescale_gives_the_narrowest_exact_type(written, slope, intercept, expected, dtype):
    frames = written(
        np.uint16([[0, 1000, 4095]]), RescaleSlope=slope, RescaleIntercept=intercept, WindowCenter=4
    )
    assert_array_equal(frames[0].pixels, np.array([expected], dtype), strict=True)


def test_rescale_never_wraps(written):
    assert written(np.int16([[-32768, 32767]]), RescaleIntercept=-1024)[0].pixels.tolist() == [
        [-33792, 31743]
    ]


def test_monochrome1_is_flipped(written):
    frames = written(np.uint16([[0, 1000]]), BitsStored=10, PhotometricInterpretation="MONOCHROME1")
    assert frames[0].pixels.tolist() == [[1023, 23]]


def test_a_modality_table_clamps_at_its_ends(written):
    table = item()
    table.add_new("LUTDescriptor", "SS", [3, -1, 16])
    table.add_new("LUTData", "US", [10, 20, 60000])
    frames = written(np.int16([[-9, -1, 0, 1, 9]]), ModalityLUTSequence=[table], RescaleIntercept=7)
    assert frames[0].pixels.tolist() == [[10, 10, 20, 60000, 60000]]


def test_a_segmented_palette(written):
    ramp = np.uint16([0, 1, 0, 1, 3, 3000]).tobytes()
    colours = {f"Segmented{name}PaletteColorLookupTableData": ramp for name in ("Red", "Green", "Blue")}
    frames = written(
        np.uint8([[0, 1, 3]]),
        PhotometricInterpretation="PALETTE COLOR",
        RedPaletteColorLookupTableDescriptor=("US", [4, 0, 16]),
        **colours,
    )
    assert frames[0].pixels.tolist() == [[0, 1000, 3000]]


def test_padding_is_not_data(written):
    stored = np.int16([[-2000, -1500, 0]])
    mistyped = written(stored, PixelPaddingValue=("US", 63536), RescaleIntercept=-1024)[0]
    assert mistyped.valid.tolist() == [[False, True, True]]
    ranged = written(stored, PixelPaddingValue=("SS", -1500), PixelPaddingRangeLimit=("SS", -2000))[0]
    assert ranged.valid.tolist() == [[False, False, True]]
    assert written(stored, PixelPaddingValue=("SS", 5))[0].valid is None


@pytest.mark.parametrize("syntax", NATIVE[:3])
@pytest.mark.parametrize("undefined", [False, True])
def test_enhanced_frames_have_their_own_place_scale_and_time(tmp_path, syntax, undefined):
    def groups(x, time):
        return item(
            PlanePositionSequence=[item(ImagePositionPatient=[x, 0, 0])],
            FrameContentSequence=[item(TemporalPositionIndex=time)],
            PixelValueTransformationSequence=[item(RescaleSlope=time, RescaleIntercept=0)],
            ImageComments="a header longer than the first read " * 280,
        )

    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=[0, 1, 0, 0, 0, -1])],
        PixelMeasuresSequence=[item(PixelSpacing=[2, 3])],
    )
    path = dicom(
        tmp_path / "a.dcm",
        np.ones((4, 2, 2), np.uint16),
        syntax=syntax,
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[groups(x, time) for time in (1, 2) for x in (5, 7)],
        IconImageSequence=[item(Rows=99, Columns=99)],
    )
    dataset = pydicom.dcmread(path)
    for element in dataset.iterall():
        for entry in element.value if element.VR == "SQ" else ():
            element.is_undefined_length = entry.is_undefined_length_sequence_item = undefined
    dataset.save_as(path)
    found = [(f.position, f.spacing, f.pixels[0, 0], f.aside) for f in lmep.read(path)]
    later = "later time point"
    assert found == [(-5, (2, 3), 1, ""), (-7, (2, 3), 1, ""), (-5, (2, 3), 2, later), (-7, (2, 3), 2, later)]


def test_position_runs_along_the_normal_whatever_the_numbering(written):
    coronal = {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1], "InstanceNumber": 3, "SliceLocation": 9}
    assert written(ImagePositionPatient=[1, 20, 300], **coronal)[0].position == 20
    assert written(InstanceNumber=3)[0].position == 3


@pytest.mark.parametrize(
    ("elements", "reason"),
    [
        ({"Modality": "CT", "ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "localiser"),
        ({"Modality": "MR", "SeriesDescription": "AAHead_Scout_64ch"}, "localiser"),
        ({"Modality": "CT", "SeriesDescription": "Dose Report"}, "dose screen"),
        ({"Modality": "CT", "ImageType": ["DERIVED", "SECONDARY", "DOSE_INFO"]}, "dose screen"),
        ({"Modality": "SEG"}, "segmentation"),
        ({"Modality": "CT", "SeriesDescription": "Chest low dose"}, ""),
        ({"Modality": "CT", "SeriesDescription": "LOW DOSE SCREENING"}, ""),
        ({"Modality": "CT", "SeriesDescription": "Low Dose Screen 1.25mm"}, ""),
        ({"Modality": "CT", "SeriesDescription": "Skeletal survey"}, ""),
        ({"Modality": "DX", "SeriesDescription": "Abdomen scout"}, ""),
    ],
)
def test_what_is_no_scan_says_so(written, elements, reason):
    assert written(**elements).info(0).aside == reason


@pytest.mark.parametrize(
    ("name", "patient_id", "expected"),
    [
        ("sub-07/anat/a.dcm", "P1", ("sub-07", "BIDS")),
        ("sub-pilot_T1w.dcm", "P1", ("sub-pilot", "BIDS")),
        ("sub-set/a.dcm", "P1", ("P1", "PatientID")),
        ("a.dcm", "ANON12", ("ANON12", "PatientID")),
        *[("a.dcm", fake, ("1.2", "study")) for fake in ("", "ANON", "Anonymized", "000", "N/A", "-")],
    ],
)
def test_whose_image_it_is(tmp_path, name, patient_id, expected):
    info = lmep.read(dicom(tmp_path / name, PatientID=patient_id, StudyInstanceUID="1.2")).info(0)
    assert (info.patient, info.patient_source) == expected


def test_with_no_study_the_series_stands_for_the_patient(written):
    assert written(SeriesInstanceUID="1.3")[0].patient == "1.3"


@pytest.mark.parametrize(
    ("charset", "text"),
    [
        ("ISO_IR 100", "Schädel"),
        ("ISO_IR 192", "胸部"),
        ("ISO_IR 144", "Грудь"),
        (["", "ISO 2022 IR 87"], "胸部"),
    ],
)
def test_text_in_any_character_set(written, charset, text):
    assert written(SpecificCharacterSet=charset, SeriesDescription=text)[0].series_description == text


@pytest.mark.parametrize("syntax", NATIVE[:3])
def test_any_name_with_or_without_preamble_and_meta(tmp_path, syntax):
    pixels = noise((8, 6), np.uint16)
    content = dicom(tmp_path / "a", pixels, syntax=syntax).read_bytes()
    bare = content[144 + int.from_bytes(content[140:144], "little") :]
    forms = {"A.DCM": content, "1.2.3": content[132:], "a.img": bare, "a.dcm.gz": gzip.compress(content)}
    for name, form in forms.items():
        (tmp_path / name).write_bytes(form)
        assert_array_equal(lmep.read(tmp_path / name)[0].pixels, pixels)


def test_hounsfield_is_for_ct_beyond_eight_bits(written):
    assert written(Modality="CT")[0].hounsfield
    assert not written(Modality="MR")[0].hounsfield
    assert not written(noise((4, 4)), Modality="CT")[0].hounsfield


def test_video_is_no_image_and_a_lying_codestream_is_refused(written):
    with pytest.raises(NotAnImage, match="video"):
        written(syntax=uid.MPEG4HP41, streams=[b"\0\0\0\x01"])
    streams = [imagecodecs.jpegls_encode(noise((9, 9)))]
    with pytest.raises(Unreadable, match=r"6 x 8 pixels.*9 x 9"):
        written(syntax=uid.JPEGLSLossless, streams=streams)[0]
